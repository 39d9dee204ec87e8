package ttrain;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** A chat's messages so far, and the model that answers. It is for one thread at a time. */
public final class Conversation {
    private final Model model;
    private List<Message> messages;

    /** It starts with these messages, such as a system message or those of an earlier chat. */
    public Conversation(Model model, Message... start) {
        this.model = Objects.requireNonNull(model, "model");
        messages = new ArrayList<>(Arrays.asList(start));
    }

    /**
     * Answers a message of the user's, and keeps both. Messages that no longer fit the model are
     * forgotten. If it throws, or is stopped before the first token, the conversation is as it was.
     */
    public Generation send(String text, GenerateOptions options) {
        List<Message> next = new ArrayList<>(messages);
        next.add(Message.user(text));
        Generation answer = model.chat(next, options);
        if (answer.tokens.length == 0) return answer;
        int first = 0;
        while (next.get(first).role.equals("system")) first++;
        next.subList(first, first + answer.droppedMessages).clear();
        next.add(Message.assistant(answer.text));
        messages = next;
        return answer;
    }

    /** A later {@link #send} does not change this list. */
    public List<Message> messages() {
        return Collections.unmodifiableList(messages);
    }
}
