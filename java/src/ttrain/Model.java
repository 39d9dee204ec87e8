package ttrain;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

import ttrain.Native.Transfer;

/**
 * A network and its weights. It needs no other object to stay open.
 *
 * <p>Calls from several threads take turns, except {@link #cancel} and {@link #close}, which never
 * wait. They are also all that a listener may call on the model that it listens to. After close,
 * any other call throws IllegalStateException. Buffers are as for {@link Tensor}.
 */
public final class Model extends Resource implements AutoCloseable {
    private final Native natives;

    private Model(Native natives, long pointer) {
        super("model", pointer, Native::freeModel);
        this.natives = natives;
    }

    /** The native library's version. */
    public static String version() {
        return Native.version();
    }

    /** Opens a spec, a checkpoint or a published model's folder. */
    public static Model open(String path) {
        return open(path, new ModelOptions());
    }

    public static Model open(String path, ModelOptions options) {
        return open(Objects.requireNonNull(path, "path"), null, options);
    }

    /** Opens a spec's UTF-8 text or a checkpoint's bytes, which are not needed afterwards. */
    public static Model open(byte[] bytes) {
        return open(bytes, new ModelOptions());
    }

    public static Model open(byte[] bytes, ModelOptions options) {
        return open(null, Tensor.of("bytes", bytes, bytes.length), options);
    }

    /** The same from a direct buffer, such as a mapped asset. */
    public static Model open(ByteBuffer bytes) {
        return open(bytes, new ModelOptions());
    }

    public static Model open(ByteBuffer bytes, ModelOptions options) {
        return open(null, Tensor.of("bytes", bytes, bytes.remaining()), options);
    }

    private static Model open(String path, Tensor bytes, ModelOptions options) {
        Native natives = new Native(options);
        long pointer = natives.openModel(path, bytes, options.overrides.toArray(new String[0]),
                options.isa, options.threads, options.lastWeights, options.memoryLimit,
                options.init, options.initPrefix, options.reinit.toArray(new String[0]),
                options.base);
        return new Model(natives, pointer);
    }

    /** Trains as the spec says, and writes no checkpoint. */
    public Report train(Data data) {
        return train(data, new TrainOptions());
    }

    /**
     * Starts a run on the present weights, or resumes one. Stopping early is a success: see the
     * report's ending.
     */
    public Report train(Data data, TrainOptions options) {
        Data validation = options.validation;
        try (Call call = new Call(this, data, validation == null ? data : validation)) {
            return natives.train(call.pointer(this), call.pointer(data), call.pointer(validation),
                    options.validationShare, options.out, options.timeLimit, options.saveEvery,
                    options.resume, options.replace, options.extend, options.maxTemperature,
                    options.minBattery, options.onlyCharging, options.progress);
        }
    }

    /**
     * Makes the running {@link #train}, or else the next, save and return after the step that it is
     * in. It does nothing to a closed model, since its caller cannot know that the run is over.
     */
    public void cancel() {
        synchronized (Handle.LOCK) {
            if (!handle.isClosed()) Native.cancel(handle.pointer);
        }
    }

    public Report evaluate(Data data) {
        try (Call call = new Call(this, data)) {
            return natives.evaluate(call.pointer(this), call.pointer(data));
        }
    }

    /** Each row's result. */
    public List<Prediction> predict(Data data) {
        return predict(data, new PredictOptions());
    }

    public List<Prediction> predict(Data data, PredictOptions options) {
        List<Prediction> predictions = new ArrayList<>();
        predict(data, options, predictions::add);
        return predictions;
    }

    /** Gives the listener each row's result in turn, so that they need not all fit in memory. */
    public void predict(Data data, PredictOptions options, Consumer<Prediction> listener) {
        Objects.requireNonNull(listener, "listener");
        try (Call call = new Call(this, data)) {
            natives.predict(call.pointer(this), call.pointer(data), options.top, options.layer,
                    listener);
        }
    }

    /** Continues a text. That needs a published model, or one that was trained on a text file. */
    public Generation generate(String prompt, GenerateOptions options) {
        return write(Objects.requireNonNull(prompt, "prompt"), null, null, options);
    }

    /** Continues a list of ids, with any model that predicts the next. It gives no text. */
    public Generation generate(int[] tokens, GenerateOptions options) {
        if (tokens.length == 0) throw new IllegalArgumentException("expected at least one token");
        return write(null, tokens, null, options);
    }

    /**
     * Writes the assistant's next message, through a published model's chat template. To go on, add
     * the answer and the user's reply, and call again: the model remembers what it has read. {@link
     * Conversation} keeps that list for you.
     */
    public Generation chat(List<Message> messages, GenerateOptions options) {
        List<String> fields = new ArrayList<>();
        for (Message message : messages) {
            fields.add(message.role);
            fields.add(message.content);
        }
        return write(null, null, fields.toArray(new String[0]), options);
    }

    private Generation write(String prompt, int[] tokens, String[] chat, GenerateOptions options) {
        BooleanSupplier wanted = options.stopWhen;
        BooleanSupplier stop = () -> isClosed() || wanted.getAsBoolean();
        try (Call call = new Call(this)) {
            return natives.generate(call.pointer(this), prompt, ids(tokens), chat, options.length,
                    options.temperature, options.topK, options.topP, options.repetitionPenalty,
                    options.seed != null, options.seed == null ? 0 : options.seed,
                    ids(options.stopTokens), options.onText, options.onToken, stop);
        }
    }

    private boolean isClosed() {
        synchronized (Handle.LOCK) {
            return handle.isClosed();
        }
    }

    private static Tensor ids(int[] tokens) {
        return tokens == null || tokens.length == 0 ? null : Tensor.of("ids", tokens, tokens.length);
    }

    /** Frees what the model remembers of a chat. That changes no later answer. */
    public void forgetChat() {
        try (Call call = new Call(this)) {
            Native.forgetChat(call.pointer(this));
        }
    }

    /**
     * A published model's ids for a text. With `special` they are those of a prompt: the tokenizer
     * adds its special tokens, and finds those that the text spells.
     */
    public int[] encode(String text, boolean special) {
        Objects.requireNonNull(text, "text");
        try (Call call = new Call(this)) {
            return natives.encodeText(call.pointer(this), text, special);
        }
    }

    /** The reverse, which spells special tokens only with `special`. */
    public String decode(int[] tokens, boolean special) {
        Tensor ids = ids(Objects.requireNonNull(tokens, "tokens"));
        try (Call call = new Call(this)) {
            return natives.decodeTokens(call.pointer(this), ids, special);
        }
    }

    /** Writes a checkpoint of the model as it stands, atomically. */
    public void save(String path, boolean replace) {
        Objects.requireNonNull(path, "path");
        try (Call call = new Call(this)) {
            natives.save(call.pointer(this), path, replace);
        }
    }

    /** Writes the weights if the path ends in ".safetensors", or the spec if in ".json". */
    public void export(String path, boolean replace) {
        Objects.requireNonNull(path, "path");
        try (Call call = new Call(this)) {
            natives.export(call.pointer(this), path, replace);
        }
    }

    /** The mode of {@link #forward}. A model starts in evaluation mode. */
    public void setTraining(boolean training) {
        try (Call call = new Call(this)) {
            Native.setTraining(call.pointer(this), training);
        }
    }

    /** Runs one batch, of any number of rows. With the target it also gives the spec's loss. */
    public Output forward(Tensor... batch) {
        try (Call call = new Call(this)) {
            return natives.forward(call.pointer(this), Tensor.copyOf(batch));
        }
    }

    /** Adds the gradients of the last forward's loss to the parameters'. */
    public void backward() {
        backwardFrom(null);
    }

    /** The same for a loss of your own, given as its gradient by the output. */
    public void backward(float[] outputGradient) {
        backwardFrom(flat("outputGradient", outputGradient));
    }

    public void backward(FloatBuffer outputGradient) {
        backwardFrom(flat("outputGradient", outputGradient));
    }

    private void backwardFrom(Tensor outputGradient) {
        try (Call call = new Call(this)) {
            natives.backward(call.pointer(this), outputGradient);
        }
    }

    /** Updates the parameters from their gradients, with the spec's optimizer. */
    public void step() {
        try (Call call = new Call(this)) {
            natives.step(call.pointer(this));
        }
    }

    public void zeroGradients() {
        try (Call call = new Call(this)) {
            Native.zeroGradients(call.pointer(this));
        }
    }

    public void setLearningRate(double learningRate) {
        try (Call call = new Call(this)) {
            natives.setLearningRate(call.pointer(this), learningRate);
        }
    }

    /** The parameters and the buffers. */
    public List<Parameter> parameters() {
        List<Parameter> parameters = new ArrayList<>();
        try (Call call = new Call(this)) {
            Parameter next;
            while ((next = natives.parameterAt(call.pointer(this), parameters.size())) != null) {
                parameters.add(next);
            }
        }
        return parameters;
    }

    public float[] getParameter(String name) {
        return read(Transfer.GET_PARAMETER, name);
    }

    public void getParameter(String name, FloatBuffer into) {
        transfer(Transfer.GET_PARAMETER, writable(name, into));
    }

    public void setParameter(String name, float[] values) {
        transfer(Transfer.SET_PARAMETER, flat(name, values));
    }

    public void setParameter(String name, FloatBuffer values) {
        transfer(Transfer.SET_PARAMETER, flat(name, values));
    }

    public float[] getGradient(String name) {
        return read(Transfer.GET_GRADIENT, name);
    }

    public void getGradient(String name, FloatBuffer into) {
        transfer(Transfer.GET_GRADIENT, writable(name, into));
    }

    public void setGradient(String name, float[] values) {
        transfer(Transfer.SET_GRADIENT, flat(name, values));
    }

    public void setGradient(String name, FloatBuffer values) {
        transfer(Transfer.SET_GRADIENT, flat(name, values));
    }

    private float[] read(Transfer transfer, String name) {
        Objects.requireNonNull(name, "name");
        try (Call call = new Call(this)) {
            float[] values = new float[natives.parameterCount(call.pointer(this), name)];
            natives.transfer(call.pointer(this), transfer.ordinal(), flat(name, values));
            return values;
        }
    }

    private void transfer(Transfer transfer, Tensor values) {
        try (Call call = new Call(this)) {
            natives.transfer(call.pointer(this), transfer.ordinal(), values);
        }
    }

    private static Tensor flat(String name, float[] values) {
        return Tensor.of(name, values, values.length);
    }

    private static Tensor flat(String name, FloatBuffer values) {
        return Tensor.of(name, values, values.remaining());
    }

    private static Tensor writable(String name, FloatBuffer values) {
        if (values.isReadOnly()) throw Tensor.refusal(name, "cannot go into a read-only buffer");
        return flat(name, values);
    }

    /**
     * Frees the model. Running training or generation is cancelled; it, or any other call in
     * progress, frees the model as it returns. Harmless a second time.
     */
    @Override
    public void close() {
        handle.close(Native::cancel);
    }
}
