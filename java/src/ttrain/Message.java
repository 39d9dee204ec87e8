package ttrain;

import java.util.Objects;

/** One message of a chat. Its content never becomes a special token. */
public final class Message {
    public final String role;
    public final String content;

    public Message(String role, String content) {
        this.role = Objects.requireNonNull(role, "role");
        this.content = Objects.requireNonNull(content, "content");
    }

    public static Message system(String content) {
        return new Message("system", content);
    }

    public static Message user(String content) {
        return new Message("user", content);
    }

    public static Message assistant(String content) {
        return new Message("assistant", content);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Message && role.equals(((Message) other).role)
                && content.equals(((Message) other).content);
    }

    @Override
    public int hashCode() {
        return Objects.hash(role, content);
    }

    @Override
    public String toString() {
        return role + ": " + content;
    }
}
