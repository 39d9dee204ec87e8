import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;

import ttrain.Model;
import ttrain.Output;
import ttrain.Parameter;
import ttrain.Tensor;
import ttrain.TtrainException.Status;

/** The caller's loop, parameters, arrays and buffers. */
final class LoopTests extends Tests {
    private static final float[] OUTPUTS = {11, 23, 12, 24, 9, 19, 11, 21};

    private static Model known() {
        Model model = model();
        model.setParameter("head.weight", new float[] {1, 2, 3, 4});
        model.setParameter("head.bias", new float[] {10, 20});
        return model;
    }

    private static ByteBuffer direct() {
        return ByteBuffer.allocateDirect(128).order(ByteOrder.nativeOrder());
    }

    /** Between other numbers. */
    private static FloatBuffer window(float... values) {
        FloatBuffer buffer = direct().asFloatBuffer();
        buffer.put(-7).put(values).put(-7).limit(1 + values.length).position(1);
        return buffer;
    }

    public static void learnsInALoop() {
        try (Model model = model()) {
            model.setTraining(true);
            double first = model.forward(batch()).loss;
            for (int i = 0; i < 20; i++) {
                model.zeroGradients();
                model.forward(batch());
                model.backward();
                model.step();
            }
            model.setTraining(false);
            check(model.forward(batch()).loss < first / 4, first);
        }
    }

    public static void stepsByTheCallersGradient() {
        try (Model model = known()) {
            model.setTraining(true);
            Tensor row = Tensor.of("x", new float[] {1, 2}, 1, 2);
            Output output = model.forward(row);
            same(new float[] {15, 31}, output.values);
            same(new long[] {1, 2}, output.shape);
            same(Double.NaN, output.loss);
            model.backward(new float[] {1, -1});
            model.forward(row);
            model.backward(window(1, -1));
            same(new float[] {2, 4, -2, -4}, model.getGradient("head.weight"));
            model.setGradient("head.bias", new float[] {4, 8});
            model.setLearningRate(0.25);
            model.step();
            same(new float[] {0.5f, 1, 3.5f, 5}, model.getParameter("head.weight"));
            same(new float[] {9, 18}, model.getParameter("head.bias"));
            model.zeroGradients();
            same(new float[4], model.getGradient("head.weight"));
        }
    }

    public static void listsParameters() {
        try (Model model = model()) {
            same(2, model.parameters().size());
            Parameter weight = model.parameters().get(0);
            same(new Object[] {"head.weight", new long[] {2, 2}, 4L, true},
                    new Object[] {weight.name, weight.shape, weight.count, weight.trains});
            fails(Status.USAGE, "head.wieght", () -> model.getParameter("head.wieght"));
            fails(Status.USAGE, "head.bias", () -> model.setParameter("head.bias", new float[3]));
            fails(Status.USAGE, "head.bias", () -> model.getParameter("head.bias", window(0)));
        }
    }

    public static void readsATiedWeightByEachName() {
        String layers = json("layers=[{'type': 'linear', 'name': 'a', 'out_features': 2},"
                + "{'type': 'linear', 'name': 'b', 'out_features': 2, 'share': 'a'}]");
        try (Model model = model(options().set(layers))) {
            same(model.getParameter("a.bias"), model.getParameter("b.bias"));
            same(new float[4], model.getGradient("b.weight"));
        }
    }

    public static void honoursPositionAndLimit() {
        try (Model model = known()) {
            FloatBuffer inputs = window(X), bias = window(0, 0);
            Tensor x = Tensor.of("x", inputs, 4, 2);
            same(OUTPUTS, model.forward(x).values);
            same(1, inputs.position());
            inputs.put(1, 2);
            same(12f, model.forward(x).values[0]);

            model.getParameter("head.bias", bias);
            float[] around = new float[4];
            bias.clear();
            bias.get(around);
            same(new float[] {-7, 10, 20, -7}, around);
            model.setParameter("head.bias", window(5, 6).asReadOnlyBuffer());
            model.setGradient("head.bias", window(7, 8));
            same(new float[] {5, 6}, model.getParameter("head.bias"));
            bias = window(0, 0);
            model.getGradient("head.bias", bias);
            same(window(7, 8), bias);
        }
    }

    public static void takesEveryKindOfTarget() {
        int[] ints = {0, 1, 0, 1};
        byte[] bytes = {0, 1, 0, 1};
        Tensor[] targets = {Tensor.of("y", ints, 4), Tensor.of("y", bytes, 4),
            Tensor.of("y", (IntBuffer) direct().asIntBuffer().put(ints).flip(), 4),
            Tensor.of("y", (LongBuffer) direct().asLongBuffer().put(Y).flip(), 4),
            Tensor.of("y", (ByteBuffer) direct().put(bytes).flip(), 4)};
        try (Model model = known()) {
            double loss = model.forward(batch()).loss;
            check(Math.abs(loss - 5.5) < 1e-3, loss);
            for (Tensor y : targets) same(loss, model.forward(batch()[0], y).loss);
        }
    }

    public static void refusesWhatItWouldMisread() {
        Class<IllegalArgumentException> refused = IllegalArgumentException.class;
        fails(refused, "8 elements", () -> Tensor.of("x", X, 5, 2));
        fails(refused, "8 elements", () -> Tensor.of("x", X, -4, -2));
        fails(refused, "8 elements", () -> Tensor.of("x", X, (1L << 62) + 2, 4));
        fails(refused, "2 elements", () -> Tensor.of("x", window(1, 2), 3));
        fails(refused, "axes", () -> Tensor.of("x", X, 8, 1, 1, 1, 1, 1, 1, 1, 1));
        fails(refused, "direct", () -> Tensor.of("x", FloatBuffer.wrap(X), 4, 2));
        fails(refused, "order",
                () -> Tensor.of("x", ByteBuffer.allocateDirect(8).asFloatBuffer(), 2));
        try (Model model = known()) {
            fails(refused, "read-only",
                    () -> model.getParameter("head.bias", window(0, 0).asReadOnlyBuffer()));
            ByteBuffer odd = direct();
            odd.position(1).limit(9);
            fails(Status.USAGE, "multiple of 4",
                    () -> model.setParameter("head.bias", odd.asFloatBuffer()));
            model.setTraining(true);
            model.forward(batch());
            fails(Status.USAGE, "", () -> model.backward(new float[0]));
        }
    }
}
