import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

import ttrain.Data;
import ttrain.Model;
import ttrain.ModelOptions;
import ttrain.Tensor;
import ttrain.TtrainException;

/** Runs each public static method of the named classes, and has what they share. */
public class Tests {
    /** Tells which of two inputs is the larger, in 2 steps an epoch. */
    static final String SPEC = json("{'format': 1, 'inputs': {'x': {'shape': [2]}},"
            + "'layers': [{'type': 'linear', 'name': 'head', 'out_features': 2}],"
            + "'loss': {'type': 'cross_entropy'}, 'optimizer': {'type': 'sgd', 'lr': 0.5},"
            + "'train': {'batch_size': 2, 'epochs': 20}}");
    static final float[] X = {1, 0, 0, 1, 1, -1, -1, 1};
    static final long[] Y = {0, 1, 0, 1};
    static final String ENDLESS = "train.epochs=100000000";

    private static Path folder;

    public static void main(String[] classes) throws Exception {
        boolean passed = true;
        for (String name : classes) {
            Method[] methods = Class.forName(name).getDeclaredMethods();
            Arrays.sort(methods, Comparator.comparing(Method::getName));
            for (Method method : methods) {
                if (Modifier.isPublic(method.getModifiers())) passed &= run(method);
            }
        }
        System.exit(passed ? 0 : 1);
    }

    private static boolean run(Method test) throws Exception {
        folder = Files.createTempDirectory("test");
        try {
            test.invoke(null);
            System.out.println("ok " + test.getName());
            return true;
        } catch (InvocationTargetException failure) {
            System.out.println("FAILED " + test.getName());
            failure.getCause().printStackTrace(System.out);
            return false;
        }
    }

    static String json(String text) {
        return text.replace('\'', '"');
    }

    /** In the test's own folder. */
    static String path(String name) {
        return folder.resolve(name).toString();
    }

    static String write(String name, String text) throws IOException {
        return Files.write(folder.resolve(name), text.getBytes(UTF_8)).toString();
    }

    static ModelOptions options() {
        return new ModelOptions().threads(1).onWarning(message -> {});
    }

    static Model model() {
        return model(options());
    }

    static Model model(ModelOptions options) {
        return Model.open(SPEC.getBytes(UTF_8), options);
    }

    static Tensor[] batch() {
        return new Tensor[] {Tensor.of("x", X, 4, 2), Tensor.of("y", Y, 4)};
    }

    static Data data() {
        return Data.of(batch());
    }

    static <T> FutureTask<T> start(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        new Thread(task).start();
        return task;
    }

    static void check(boolean holds, Object detail) {
        if (!holds) throw new AssertionError(detail);
    }

    static void same(Object expected, Object actual) {
        check(Objects.deepEquals(expected, actual),
                "expected and actual: " + Arrays.deepToString(new Object[] {expected, actual}));
    }

    static <T extends Throwable> T fails(Class<T> type, String words, Runnable action) {
        try {
            action.run();
        } catch (RuntimeException | Error thrown) {
            if (!type.isInstance(thrown) || !String.valueOf(thrown.getMessage()).contains(words)) {
                throw thrown;
            }
            return type.cast(thrown);
        }
        throw new AssertionError("no " + type.getSimpleName() + " about: " + words);
    }

    static void fails(TtrainException.Status status, String words, Runnable action) {
        same(status, fails(TtrainException.class, words, action).status);
    }
}
