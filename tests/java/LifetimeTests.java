import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;

import ttrain.Data;
import ttrain.Model;
import ttrain.PredictOptions;
import ttrain.Report;
import ttrain.TrainOptions;

/** Closing, dropping and threads. */
final class LifetimeTests extends Tests {
    private static final Class<IllegalStateException> ILLEGAL = IllegalStateException.class;

    public static void useAfterCloseThrows() {
        Model model = model();
        Data data = data();
        model.close();
        model.close();
        model.cancel();
        Runnable[] uses = {() -> model.train(data), () -> model.evaluate(data),
            () -> model.predict(data), () -> model.save(path("a.ttrain"), true),
            () -> model.export(path("a.json"), true), () -> model.setTraining(true),
            () -> model.forward(batch()), model::backward, model::step, model::zeroGradients,
            () -> model.setLearningRate(1), model::parameters,
            () -> model.getParameter("head.bias"),
            () -> model.setGradient("head.bias", new float[2])};
        for (Runnable use : uses) fails(ILLEGAL, "the model is closed", use);
        data.close();
        data.close();
        try (Model other = model(); Data open = data()) {
            fails(ILLEGAL, "the data is closed", () -> other.evaluate(data));
            fails(ILLEGAL, "the data is closed",
                    () -> other.train(open, new TrainOptions().validation(data)));
            same(40L, other.train(open).step);
        }
    }

    /** A model and its two data sets go in each order, each closed or dropped; the rest work on. */
    public static void objectsGoInEveryOrder() throws Exception {
        int[][] orders = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
        for (int[] order : orders) {
            for (int dropped = 0; dropped < 8; dropped++) {
                AutoCloseable[] objects = {model(), data(), data()};
                ((Model) objects[0])
                        .train((Data) objects[1], new TrainOptions().validation((Data) objects[2]));
                for (int i : order) {
                    if ((dropped >> i & 1) == 0) objects[i].close();
                    WeakReference<Object> gone = new WeakReference<>(objects[i]);
                    objects[i] = null;
                    System.gc();
                    Thread.sleep(1);
                    same(null, gone.get());
                    useWhatIsLeft(objects);
                }
            }
        }
    }

    private static void useWhatIsLeft(Object[] objects) {
        try (Model model = model(); Data data = data()) {
            for (Object left : objects) {
                if (left instanceof Model)
                    same(1.0, ((Model) left).evaluate(data).metric("accuracy"));
                if (left instanceof Data) same(80L, model.train((Data) left).rows);
            }
        }
    }

    public static void aCallKeepsItsObjectsFromTheCollector() {
        Report last = model().train(data(), new TrainOptions().onProgress(report -> System.gc()));
        same(Report.Ending.FINISHED_EPOCHS, last.ending);
    }

    public static void aListenerMayCloseButNotCall() {
        Model model = model();
        Data data = data();
        Report last = model.train(data, new TrainOptions().onProgress(report -> {
            if (report.step != 1 || report.event != Report.Event.STEP) return;
            fails(ILLEGAL, "listener", () -> model.evaluate(data));
            try (Model other = model(); Data own = data()) {
                fails(ILLEGAL, "listener", () -> other.train(data));
                same(40L, other.train(own).step);
            }
            data.close();
            model.close();
        }));
        same(Report.Ending.STOPPED_CANCELLED, last.ending);
        same(2L, last.step);
        fails(ILLEGAL, "closed", model::parameters);
    }

    public static void predictionsOutlastAClose() {
        Model model = model();
        Data data = data();
        model.train(data);
        List<String> labels = new ArrayList<>();
        model.predict(data, new PredictOptions(), row -> {
            model.close();
            data.close();
            labels.add(row.labels[0]);
        });
        same("[0, 1, 0, 1]", labels.toString());
    }

    public static void anotherThreadCancels() throws Exception {
        try (Model model = model(options().set(ENDLESS)); Data data = data()) {
            Semaphore started = new Semaphore(0);
            TrainOptions options = new TrainOptions().onProgress(report -> started.release());
            Future<Report> run = start(() -> model.train(data, options));
            started.acquire();
            Future<Report> waiting = start(() -> model.evaluate(data));
            model.cancel();
            same(Report.Ending.STOPPED_CANCELLED, run.get().ending);
            same(4L, waiting.get().rows);
        }
    }

    public static void closeNeverWaitsAndWakesThoseWhoDo() throws Exception {
        Model model = model();
        Data data = data();
        CompletableFuture<Void> inside = new CompletableFuture<>(),
                                leave = new CompletableFuture<>();
        Future<Report> run = start(() -> model.train(data, new TrainOptions().onProgress(report -> {
            inside.complete(null);
            leave.join();
        })));
        inside.get();
        Future<?> waiting = start(() -> fails(ILLEGAL, "closed", model::parameters));
        Thread.sleep(20);
        model.close();
        data.close();
        waiting.get();
        leave.complete(null);
        same(Report.Ending.STOPPED_CANCELLED, run.get().ending);
    }

    public static void closeRacesWithCalls() throws Exception {
        for (int round = 0; round < 200; round++) {
            Model model = model(options().threads(1 + round % 2));
            Data first = data(), second = data();
            model.train(first);
            Semaphore calls = new Semaphore(0);
            Runnable[] uses = {() -> model.train(first, new TrainOptions().validation(second)),
                () -> model.train(second, new TrainOptions().validation(first)),
                () -> same(4, model.predict(first).size()),
                () -> same(8, model.forward(batch()).values.length)};
            List<Future<?>> users = new ArrayList<>();
            for (Runnable use : uses) {
                users.add(start(() -> fails(ILLEGAL, "closed", () -> {
                    while (true) {
                        calls.release();
                        use.run();
                        model.cancel();
                    }
                })));
            }
            calls.acquire(1 + round % 8);
            users.add(start(() -> {
                first.close();
                model.close();
                return null;
            }));
            model.close();
            second.close();
            for (Future<?> user : users) user.get();
        }
    }
}
