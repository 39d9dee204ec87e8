package ttrain;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.logging.Logger;

/** How to open a model, which copies what it needs. */
public final class ModelOptions {
    final List<String> overrides = new ArrayList<>();
    final List<String> reinit = new ArrayList<>();
    String isa, init, initPrefix, base;
    int threads;
    long memoryLimit;
    boolean lastWeights;
    Consumer<String> warnings = message -> Logger.getLogger("ttrain").warning(message);
    Consumer<String> notes = message -> {};

    /** Adds a change to the spec, such as "optimizer.lr=0.01". */
    public ModelOptions set(String override) {
        overrides.add(Objects.requireNonNull(override, "override"));
        return this;
    }

    /** Default: the usable fast cores. */
    public ModelOptions threads(int count) {
        threads = count;
        return this;
    }

    /** "avx2", "portable" and so on. Default: the best that the CPU has. */
    public ModelOptions isa(String name) {
        isa = name;
        return this;
    }

    /** Bytes for the whole process, the VM included, to stay within. */
    public ModelOptions memoryLimit(long bytes) {
        if (bytes < 0) throw new IllegalArgumentException("the memory limit is negative");
        memoryLimit = bytes;
        return this;
    }

    /** Takes the last weights of a checkpoint that also keeps its best ones. */
    public ModelOptions lastWeights(boolean last) {
        lastWeights = last;
        return this;
    }

    /** Starting weights: safetensors, an index of shards, a folder with either, or a checkpoint. */
    public ModelOptions init(String path) {
        init = path;
        return this;
    }

    /** "FILE" or "FILE=MODEL": how names start in that file and in the model. Default: detected. */
    public ModelOptions initPrefix(String prefix) {
        initPrefix = prefix;
        return this;
    }

    /** Adds a glob for tensors that start afresh, such as a new head's. */
    public ModelOptions reinit(String glob) {
        reinit.add(Objects.requireNonNull(glob, "glob"));
        return this;
    }

    /** Where the published model that a run was made from is now: a folder, or ORG/NAME. */
    public ModelOptions base(String path) {
        base = path;
        return this;
    }

    /** Told of what is allowed but may be a mistake. Default: the logger "ttrain". */
    public ModelOptions onWarning(Consumer<String> listener) {
        warnings = Objects.requireNonNull(listener, "listener");
        return this;
    }

    /** Told how data and starting weights were read. */
    public ModelOptions onNote(Consumer<String> listener) {
        notes = Objects.requireNonNull(listener, "listener");
        return this;
    }
}
