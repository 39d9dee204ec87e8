import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;

import ttrain.Data;
import ttrain.Model;
import ttrain.ModelOptions;
import ttrain.PredictOptions;
import ttrain.Prediction;
import ttrain.Report;
import ttrain.Tensor;
import ttrain.TrainOptions;
import ttrain.TtrainException.Status;

/** Whole runs, files, listeners and strings. */
final class ModelTests extends Tests {
    public static void trainsEvaluatesAndPredicts() {
        List<Report> reports = new ArrayList<>();
        try (Model model = model(); Data data = data()) {
            Report last =
                    model.train(data, new TrainOptions().validation(data).onProgress(reports::add));
            same(Report.Ending.FINISHED_EPOCHS, last.ending);
            same(new long[] {40, 40, 20, 20, 80},
                    new long[] {
                            last.step, last.totalSteps, last.epoch, last.totalEpochs, last.rows});
            same(1.0, last.metric("val_accuracy"));
            same(Double.NaN, last.metric("none"));
            same(1 + 40 + 20 + 1, reports.size());
            same(Report.Event.START, reports.get(0).event);
            same(Report.Event.STEP, reports.get(1).event);
            same(0.5, reports.get(1).learningRate);
            same(Report.Event.DONE, reports.get(61).event);

            Report score = model.evaluate(data);
            same(Report.Event.EVAL, score.event);
            same(new long[] {2, 0, 0, 2}, score.confusion);
            same("1", score.classes.get(1).label);
            same(2L, score.classes.get(1).support);

            List<Prediction> rows = model.predict(data, new PredictOptions().top(2));
            same(4, rows.size());
            for (int i = 0; i < 4; i++) {
                Prediction row = rows.get(i);
                same((long) i, row.row);
                same(new int[] {i % 2, 1 - i % 2}, row.classes);
                same("" + i % 2, row.labels[0]);
                double odds = Math.exp(Math.abs(row.outputs[0] - row.outputs[1]));
                check(Math.abs(row.probabilities[0] - odds / (1 + odds)) < 1e-6,
                        row.probabilities[0]);
            }
        }
    }

    public static void predictsValues() {
        try (Model model = model(options().set("loss.type=mse").set("train.epochs=200"));
                Data data = Data.of(Tensor.of("x", X, 4, 2), Tensor.of("y", X, 4, 2))) {
            model.train(data);
            Prediction last = model.predict(data).get(3);
            same(0, last.classes.length + last.labels.length);
            check(Math.abs(last.values[0] + 1) + Math.abs(last.values[1] - 1) < 1e-4,
                    last.values[0]);
        }
    }

    public static void savesExportsAndReopens() throws Exception {
        String file = path("🚀.ttrain"), weights = path("é.safetensors");
        float[] trained;
        try (Model model = model(); Data data = data()) {
            model.train(data);
            trained = model.getParameter("head.weight");
            model.save(file, false);
            fails(Status.EXISTS, "🚀.ttrain", () -> model.save(file, false));
            model.save(file, true);
            model.export(weights, false);
        }
        byte[] bytes = Files.readAllBytes(Paths.get(file));
        ByteBuffer buffer = ByteBuffer.allocateDirect(bytes.length + 9);
        buffer.put(new byte[3]).put(bytes).flip().position(3);
        for (Model model : new Model[] {Model.open(file), Model.open(bytes),
                     Model.open(buffer), model(options().init(weights))}) {
            same(trained, model.getParameter("head.weight"));
            model.close();
        }
    }

    public static void throwsTheStatusAndMessage() {
        fails(Status.IO, "missing.json", () -> Model.open(path("missing.json")));
        fails(Status.IO, "missing.npz",
                () -> Data.open(path("missing.npz"), Data.Purpose.TRAINING));
        fails(Status.SPEC, "sdg", () -> model(options().set("optimizer.type=sdg")).parameters());
        fails(NullPointerException.class, "path", () -> Model.open((String) null));
        fails(NullPointerException.class, "tensor", () -> Data.of((Tensor) null));
        try (Model model = model(); Data narrow = Data.of(Tensor.of("x", X, 8, 1))) {
            fails(Status.DATA, "", () -> model.train(narrow));
            fails(NullPointerException.class, "", () -> model.evaluate(null));
        }
        check(Model.version().matches("\\d+\\.\\d+\\.\\d+"), Model.version());
    }

    public static void refusesStringsThatCWouldMisread() {
        fails(IllegalArgumentException.class, "NUL", () -> Model.open("a.json\0b"));
        fails(IllegalArgumentException.class, "surrogate",
                () -> model(options().set("name=\ud83d")));
    }

    public static void survivesTextThatIsNotUtf8() {
        // A message is cut at a number of bytes, so one of these ends inside a character.
        for (String start : new String[] {"/", "/a", "/ab", "/abc"}) {
            String path = start + String.join("", Collections.nCopies(400, "🚀"));
            fails(Status.IO, "🚀", () -> Model.open(path));
        }
        byte[] spec = SPEC.replace("sgd", "s\u00ffd").getBytes(ISO_8859_1);
        fails(Status.SPEC, "optimizer.type: this text is not UTF-8", () -> Model.open(spec).parameters());
    }

    public static void keepsEmojiInLabels() throws Exception {
        String table = write("🙂.csv", "a,b,face\n1.5,0,😀\n0,1.5,😿\n1,-1,😀\n-1,1,😿\n");
        List<String> notes = new ArrayList<>();
        ModelOptions options = options().set("data.target=face").onNote(notes::add);
        try (Model model = Model.open(write("spec.json", SPEC), options);
                Data data = Data.open(table, Data.Purpose.TRAINING)) {
            model.train(data);
            same(new String[] {"😿", "😀"},
                    model.predict(data, new PredictOptions().top(2)).get(1).labels);
            same("😀", model.evaluate(data).classes.get(0).label);
            check(!notes.isEmpty(), "no note on the columns");
        }
    }

    public static void passesOnWarnings() {
        List<String> warnings = new ArrayList<>();
        ModelOptions options = options().set("train.patience=50").onWarning(message -> {
            warnings.add(message);
            if (warnings.size() == 1) throw new ArithmeticException("strict");
        });
        try (Model model = model(options); Data data = data()) {
            fails(ArithmeticException.class, "strict", () -> model.train(data));
            same(Report.Ending.FINISHED_EPOCHS, model.train(data).ending);
            check(warnings.get(1).contains("judged by the training loss"), warnings);
        }
    }

    /** At every kind of event, and without leaving a cancellation behind for the next run. */
    public static void aListenersExceptionEndsTheRun() {
        for (int last : new int[] {1, 2, 4, 60, 61, 62}) {
            Error failure = new OutOfMemoryError("mine");
            int[] calls = {0};
            TrainOptions options = new TrainOptions().out(path(last + ".ttrain")).resume(true);
            options.onProgress(report -> {
                if (++calls[0] == last) throw failure;
            });
            try (Model model = model(); Model straight = model(); Data data = data()) {
                same(failure, fails(Error.class, "mine", () -> model.train(data, options)));
                same(last, calls[0]);
                if (last < 60) check(model.train(data, options).rows > 70, "it ran on");
                straight.train(data);
                same(straight.getParameter("head.weight"), model.getParameter("head.weight"));
                same(Report.Ending.FINISHED_EPOCHS, model.train(data).ending);
            }
        }
    }

    public static void aListenersExceptionEndsThePredictions() {
        int[] calls = {0};
        try (Model model = model(); Data data = data()) {
            model.train(data);
            Consumer<Prediction> listener = row -> {
                calls[0]++;
                throw new ArithmeticException("enough");
            };
            fails(ArithmeticException.class, "enough",
                    () -> model.predict(data, new PredictOptions(), listener));
            same(1, calls[0]);
            same(4, model.predict(data).size());
        }
    }

    public static void stopsAtTheTimeLimit() {
        try (Model model = Model.open(SPEC.getBytes(UTF_8), options().set(ENDLESS));
                Data data = data()) {
            Report last = model.train(data, new TrainOptions().timeLimit(0.01));
            same(Report.Ending.STOPPED_TIME_LIMIT, last.ending);
        }
    }
}
