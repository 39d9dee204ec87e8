package ttrain;

/** What a model has written. The arrays are the caller's own. */
public final class Generation {
    /** Why the text ends. */
    public enum Ending {
        /** It has the length that was asked for. */
        LENGTH,
        /** At a stop token, which is the last of the tokens and no part of the text. */
        STOP_TOKEN,
        /** With its prompt, it fills a published model's context. */
        CONTEXT,
        /** By {@link GenerateOptions#stopWhen}, or by closing the model. */
        CANCELLED,
        /** One that this version does not know. */
        OTHER
    }

    public final Ending ending;
    /** What was added, without special tokens; empty after a prompt of ids. */
    public final String text;
    public final int[] promptTokens;
    /** The new ones. */
    public final int[] tokens;
    /** Of a chat's prompt, which an earlier call had already read. */
    public final int reusedTokens;
    /** Of a chat that was too long: its oldest, counted from the first that is no "system". */
    public final int droppedMessages;

    Generation(int ending, String text, int[] promptTokens, int[] tokens, int reusedTokens,
            int droppedMessages) {
        this.ending = Native.constant(Ending.values(), ending);
        this.text = text;
        this.promptTokens = promptTokens;
        this.tokens = tokens;
        this.reusedTokens = reusedTokens;
        this.droppedMessages = droppedMessages;
    }
}
