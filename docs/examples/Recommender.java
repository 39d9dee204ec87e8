import java.util.Arrays;

import ttrain.Data;
import ttrain.Model;
import ttrain.ModelOptions;
import ttrain.PredictOptions;
import ttrain.Prediction;
import ttrain.Report;
import ttrain.TrainOptions;

/**
 * Learns from a log with the columns "user" and "app", and prints each user's likeliest next apps.
 * Run again, it resumes a run that was stopped, or learns what the log has gained.
 *
 * <pre>java Recommender models/recommender.json log.csv me.ttrain</pre>
 */
public final class Recommender {
    public static void main(String[] arguments) {
        String start = arguments[0], log = arguments[1], checkpoint = arguments[2];
        ModelOptions columns = new ModelOptions().set("data.user=user").set("data.item=app");
        try (Model model = Model.open(start, columns);
                Data events = Data.open(log, Data.Purpose.TRAINING);
                Data histories = Data.open(log, Data.Purpose.PREDICTION)) {
            TrainOptions nightly = new TrainOptions().out(checkpoint).extend(true);
            model.train(events, nightly.onProgress(report -> {
                if (report.event == Report.Event.EPOCH) {
                    System.out.printf("epoch %d: loss %.3f%n", report.epoch, report.metric("loss"));
                }
            }));
            for (Prediction next : model.predict(histories, new PredictOptions().top(3))) {
                System.out.println(next.name + ": " + Arrays.toString(next.labels));
            }
        }
    }
}
