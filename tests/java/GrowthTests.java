import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.function.IntConsumer;

import ttrain.Data;
import ttrain.Model;
import ttrain.TrainOptions;
import ttrain.TtrainException;

/** The process must not grow with the models and data sets that it has had. */
final class GrowthTests extends Tests {
    private static final int ROUNDS = 10_000;
    /** In bytes of the native heap, mappings, threads and descriptors. */
    private static final long[] ALLOWED = {64 * 1024, 16, 0, 0};

    static {
        System.loadLibrary("heap");
    }

    private static native long allocatedBytes();

    private static native long leakOneByte();

    private static long[] measure() throws Exception {
        System.gc();
        Thread.sleep(100);
        return new long[] {allocatedBytes(),
                Files.readAllLines(Paths.get("/proc/self/maps")).size(),
                new File("/proc/self/task").list().length, new File("/proc/self/fd").list().length};
    }

    /** Waits a while for what is dropped, since another thread frees it. */
    private static long[] growthBeyondAllowed(long[] before, int tries) throws Exception {
        long[] excess = measure();
        for (int i = 0; i < excess.length; i++)
            excess[i] = Math.max(0, excess[i] - before[i] - ALLOWED[i]);
        boolean grew = !Arrays.equals(excess, new long[excess.length]);
        return grew && tries > 1 ? growthBeyondAllowed(before, tries - 1) : excess;
    }

    private static void checkNoGrowth(int rounds, IntConsumer round) throws Exception {
        for (int i = 0; i < 100; i++) round.accept(i);
        long[] before = measure();
        for (int i = 0; i < rounds; i++) round.accept(i);
        same(new long[ALLOWED.length], growthBeyondAllowed(before, 50));
    }

    public static void openingAndClosing() throws Exception {
        String spec = write("spec.json", SPEC), table = write("t.csv", "a,b,y\n1.5,0,0\n0,1.5,1\n");
        checkNoGrowth(ROUNDS, round -> {
            try (Model model = Model.open(
                         spec, options().threads(round % 10 == 0 ? 2 : 1).set("train.epochs=1"));
                    Data data = data(); Data file = Data.open(table, Data.Purpose.TRAINING)) {
                model.train(data, new TrainOptions().onProgress(report -> {}));
                model.predict(data);
                model.forward(batch());
                model.getParameter("head.bias");
                fails(TtrainException.class, "which column", () -> model.evaluate(file));
                fails(TtrainException.class, "none", () -> model.getParameter("none"));
                fails(TtrainException.class, "", () -> Model.open(new byte[] {'{'}));
            }
        });
    }

    /** Even though each model's listener refers to it. */
    public static void dropping() throws Exception {
        checkNoGrowth(2_000, round -> {
            Model[] self = new Model[1];
            self[0] = model(
                    options().threads(round % 10 == 0 ? 2 : 1).onNote(note -> self[0].cancel()));
            self[0].forward(batch());
            data();
            if (round % 200 == 0) System.gc();
        });
    }

    public static void closingInsideACall() throws Exception {
        checkNoGrowth(2_000, round -> {
            Model model = model();
            Data data = data();
            TrainOptions options = new TrainOptions().onProgress(report -> {
                model.close();
                data.close();
                throw new ArithmeticException();
            });
            fails(ArithmeticException.class, "", () -> model.train(data, options));
        });
    }

    public static void theMeasureSeesTheSmallestLeak() throws Exception {
        long[] before = measure();
        for (int i = 0; i < ROUNDS; i++) leakOneByte();
        check(growthBeyondAllowed(before, 1)[0] > 0, "one byte a round went unseen");
    }

    public static void theMeasureSeesAThreadAndADescriptor() throws Exception {
        String file = write("file", "a");
        long[] before = measure();
        try (Model model = model(options().threads(2));
                InputStream open = new FileInputStream(file)) {
            model.forward(batch());
            long[] excess = growthBeyondAllowed(before, 1);
            check(excess[2] > 0 && excess[3] > 0, Arrays.toString(excess));
            same((int) 'a', open.read());
        }
    }
}
