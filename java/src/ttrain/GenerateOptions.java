package ttrain;

import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/**
 * How to write. By default a published model follows its generation_config.json, and takes the
 * likeliest token unless that, {@link #topK}, {@link #topP} or {@link #seed} asks for draws. Any
 * other model draws at a temperature of 1.
 *
 * <p>Listeners run on the calling thread. If one throws, the text ends and the call throws the same.
 */
public final class GenerateOptions {
    long length, topK = -1;
    double temperature = -1, topP = -1, repetitionPenalty = -1;
    Long seed;
    int[] stopTokens;
    Consumer<String> onText;
    IntConsumer onToken;
    BooleanSupplier stopWhen = () -> false;

    /** The most to add. Default: 512 tokens of text, 500 bytes, or 50 tokens after ids. */
    public GenerateOptions length(long count) {
        require(count > 0, "length must be at least 1");
        length = count;
        return this;
    }

    /** 1 draws by the model's probabilities, and 0 takes the likeliest. */
    public GenerateOptions temperature(double value) {
        require(value >= 0, "temperature must not be negative");
        temperature = value;
        return this;
    }

    /** Draws among this many of the likeliest, or with 0 among all. */
    public GenerateOptions topK(long count) {
        require(count >= 0, "topK must not be negative");
        topK = count;
        return this;
    }

    /** Draws among the fewest of the likeliest whose probabilities reach this sum. */
    public GenerateOptions topP(double share) {
        require(share > 0 && share <= 1, "topP must be above 0 and at most 1");
        topP = share;
        return this;
    }

    /** Above 1, makes the tokens that the prompt or the text has less likely. */
    public GenerateOptions repetitionPenalty(double factor) {
        require(factor > 0, "repetitionPenalty must be above 0");
        repetitionPenalty = factor;
        return this;
    }

    /** The same seed gives the same text. Default: 0. */
    public GenerateOptions seed(long value) {
        seed = value;
        return this;
    }

    /** Ids that end the text. A published model's text also ends at its own. */
    public GenerateOptions stopTokens(int... ids) {
        stopTokens = ids.clone();
        return this;
    }

    /** Gets the text as it is written, in whole characters. */
    public GenerateOptions onText(Consumer<String> listener) {
        onText = listener;
        return this;
    }

    /** Gets each new id, after a prompt of ids or from a published model. */
    public GenerateOptions onToken(IntConsumer listener) {
        onToken = listener;
        return this;
    }

    /** Asked before each token, and while a long prompt is read. True ends the text there. */
    public GenerateOptions stopWhen(BooleanSupplier condition) {
        stopWhen = Objects.requireNonNull(condition, "condition");
        return this;
    }

    private static void require(boolean holds, String message) {
        if (!holds) throw new IllegalArgumentException(message);
    }
}
