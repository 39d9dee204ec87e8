import java.io.ByteArrayOutputStream;
import java.io.PrintStream;

/** docs/examples/Recommender.java, on users who go round the same apps. */
final class ExampleTests extends Tests {
    private static final String[] APPS = {"mail", "maps", "📷", "news"};

    private static String night(int users) throws Exception {
        StringBuilder log = new StringBuilder("user,app\n");
        for (int user = 0; user < users; user++) {
            for (int i = 0; i < 40; i++) log.append("u" + user + "," + APPS[(user + i) % 4] + "\n");
        }
        String[] arguments = {
                "models/recommender.json", write("log.csv", log.toString()), path("me.ttrain")};
        PrintStream console = System.out;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true, "UTF-8"));
        try {
            Recommender.main(arguments);
        } finally {
            System.setOut(console);
        }
        return printed.toString("UTF-8");
    }

    public static void recommendsNightAfterNight() throws Exception {
        String first = night(8), again = night(8), grown = night(9);
        check(first.contains("epoch 4") && first.contains("u2: [📷, "), first);
        check(!again.contains("epoch") && first.endsWith(again), again);
        check(grown.contains("epoch 8") && grown.contains("u8: [mail, "), grown);
    }
}
