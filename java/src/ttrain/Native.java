package ttrain;

import java.nio.charset.StandardCharsets;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/**
 * The functions of jni/natives.c and jni/text.c, and what they call back. An instance carries one model's
 * listeners into each call, so native code keeps no reference that could stop a collection.
 */
final class Native {
    /** What {@link #transfer} does; jni/natives.c has the same order. */
    enum Transfer { GET_PARAMETER, GET_GRADIENT, SET_PARAMETER, SET_GRADIENT }

    static {
        System.loadLibrary("ttrain_jni");
    }

    private final Consumer<String> warnings;
    private final Consumer<String> notes;

    Native(ModelOptions options) {
        warnings = options.warnings;
        notes = options.notes;
    }

    static native String version();

    static native long openData(String path, String labels, int purpose);

    static native long copyData(Tensor[] tensors);

    static native void freeData(long data);

    /** From the bytes if the path is null. */
    native long openModel(String path, Tensor bytes, String[] overrides, String isa, long threads,
            boolean lastWeights, long memoryLimit, String init, String initPrefix, String[] reinit,
            String base);

    static native void freeModel(long model);

    static native void cancel(long model);

    native Report train(long model, long data, long validation, double validationShare, String out,
            double timeLimit, long saveEvery, boolean resume, boolean replace, boolean extend,
            double maxTemperature, double minBattery, boolean onlyCharging, Object listener);

    native Report evaluate(long model, long data);

    native void predict(long model, long data, int top, String layer, Object listener);

    /**
     * From whichever of the prompt, the tokens and the chat is not null. The chat has each role and
     * then its content. A negative setting asks for the model's own.
     */
    native Generation generate(long model, String prompt, Tensor tokens, String[] chat, long length,
            double temperature, long topK, double topP, double repetitionPenalty, boolean hasSeed,
            long seed, Tensor stopTokens, Object onText, Object onToken, Object stop);

    static native void forgetChat(long model);

    native int[] encodeText(long model, String text, boolean special);

    native String decodeTokens(long model, Tensor tokens, boolean special);

    native void save(long model, String path, boolean replace);

    native void export(long model, String path, boolean replace);

    static native void setTraining(long model, boolean training);

    native Output forward(long model, Tensor[] batch);

    /** Of the spec's loss if the gradient is null. */
    native void backward(long model, Tensor outputGradient);

    native void step(long model);

    static native void zeroGradients(long model);

    native void setLearningRate(long model, double lr);

    /** Null past the last. */
    native Parameter parameterAt(long model, int index);

    /** 0 if there is none of that name. */
    native int parameterCount(long model, String name);

    native void transfer(long model, int transfer, Tensor values);

    // Only native code calls the rest.

    private void tell(String message, boolean isWarning) {
        (isWarning ? warnings : notes).accept(message);
    }

    @SuppressWarnings("unchecked")
    private static void deliver(Object listener, Object value) {
        ((Consumer<Object>) listener).accept(value);
    }

    private static void deliverToken(Object listener, int token) {
        ((IntConsumer) listener).accept(token);
    }

    private static boolean ask(Object question) {
        return ((BooleanSupplier) question).getAsBoolean();
    }

    /** JNI's own conversion is not UTF-8 beyond U+FFFF. */
    private static byte[] encode(String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        if (text.indexOf('\0') >= 0 || !decode(bytes).equals(text)) {
            throw new IllegalArgumentException(
                    "\"" + text + "\" has a NUL or half of a surrogate pair");
        }
        return bytes;
    }

    /** What is not UTF-8 becomes U+FFFD. */
    private static String decode(byte[] bytes) {
        return new String(bytes, StandardCharsets.UTF_8);
    }

    /** An enum's last constant stands for the numbers that it does not know. */
    static <T> T constant(T[] values, int number) {
        return values[Math.min(number, values.length - 1)];
    }
}
