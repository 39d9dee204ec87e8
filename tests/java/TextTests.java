import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.StringJoiner;

import ttrain.Conversation;
import ttrain.Data;
import ttrain.GenerateOptions;
import ttrain.Generation;
import ttrain.Generation.Ending;
import ttrain.Message;
import ttrain.Model;
import ttrain.TtrainException.Status;

/** Generating and chatting, on a tiny Llama whose tokens are six characters and an end marker. */
final class TextTests extends Tests {
    private static final String LETTERS = "ab:\u00e9\u4e16\ud83d\ude00";
    private static final int END = 6, WIDTH = 8, CONTEXT = 64;

    private static void writeWeights(String path) throws IOException {
        String layer = "model.layers.0.";
        String[] names = {"model.embed_tokens", "lm_head", "model.norm", layer + "input_layernorm",
                layer + "post_attention_layernorm", layer + "self_attn.q_proj",
                layer + "self_attn.k_proj", layer + "self_attn.v_proj", layer + "self_attn.o_proj",
                layer + "mlp.gate_proj", layer + "mlp.up_proj", layer + "mlp.down_proj"};
        StringJoiner tensors = new StringJoiner(",", "{", "}");
        int end = 0;
        for (int i = 0; i < names.length; i++) {
            int rows = i < 2 ? END + 1 : names[i].endsWith("norm") ? 1 : WIDTH;
            tensors.add("'" + names[i] + ".weight': {'dtype': 'F32', 'shape': ["
                    + (rows > 1 ? rows + "," : "") + WIDTH + "], 'data_offsets': [" + end + ","
                    + (end += 4 * rows * WIDTH) + "]}");
        }
        byte[] header = json(tensors.toString()).getBytes(UTF_8);
        ByteBuffer file = ByteBuffer.allocate(8 + header.length + end);
        file.order(ByteOrder.LITTLE_ENDIAN).putLong(header.length).put(header);
        for (Random random = new Random(1); file.hasRemaining();)
            file.putFloat(random.nextFloat() - 0.5f);
        Files.write(Paths.get(path), file.array());
    }

    /** Its chats end with no token, so an answer has the length that is asked for. */
    private static String writeFolder() throws IOException {
        Files.createDirectory(Paths.get(path("tiny")));
        write("tiny/config.json", json("{'model_type': 'llama', 'vocab_size': 7, 'hidden_size': 8,"
                + "'architectures': ['LlamaForCausalLM'], 'intermediate_size': 8,"
                + "'num_hidden_layers': 1, 'num_attention_heads': 2, 'eos_token_id': null,"
                + "'max_position_embeddings': " + CONTEXT + "}"));
        StringJoiner vocabulary = new StringJoiner(",");
        int[] letters = LETTERS.codePoints().toArray();
        for (int id = 0; id < END; id++)
            vocabulary.add("'" + new String(letters, id, 1) + "': " + id);
        write("tiny/tokenizer.json", json("{'added_tokens': [{'id': 6, 'content': 'ba:',"
                + "'special': true}], 'decoder': {'type': 'Fuse'},"
                + "'model': {'type': 'BPE', 'merges': [], 'vocab': {" + vocabulary + "}}}"));
        write("tiny/chat_template.jinja", "{% for m in messages %}{{ m.content }}:{% endfor %}");
        writeWeights(path("tiny/model.safetensors"));
        return path("tiny");
    }

    private static Model tiny() throws IOException {
        return Model.open(writeFolder(), options());
    }

    public static void textCrossesAsProperUtf8() throws Exception {
        try (Model model = tiny()) {
            int[] ids = {0, 1, 2, 3, 4, 5};
            same(ids, model.encode(LETTERS, false));
            same(LETTERS, model.decode(ids, false));
            same(new int[] {0, END}, model.encode("aba:", true));
            same("a", model.decode(new int[] {0, END}, false));
            same("", model.decode(new int[0], true));

            StringBuilder streamed = new StringBuilder();
            List<Integer> drawn = new ArrayList<>();
            GenerateOptions options = new GenerateOptions().length(40).seed(1);
            Generation text =
                    model.generate(LETTERS, options.onText(streamed::append).onToken(drawn::add));
            same(Ending.LENGTH, text.ending);
            same(ids, text.promptTokens);
            same(drawn.toString(), Arrays.toString(text.tokens));
            same(streamed.toString(), text.text);
            same(model.decode(text.tokens, false), text.text);
            check(text.text.contains("\ud83d\ude00"), text.text);
            same(text.tokens, model.generate(ids, options).tokens);
        }
    }

    @SuppressWarnings("try")
    public static void aTextEndsWhereItIsAskedTo() throws Exception {
        try (Model model = tiny()) {
            Generation text = model.generate("a", new GenerateOptions().topP(0.99).stopTokens(3));
            same(Ending.STOP_TOKEN, text.ending);
            same(3, text.tokens[text.tokens.length - 1]);
            same(Ending.CONTEXT, model.generate("a", new GenerateOptions()).ending);

            int[] count = {0};
            text = model.generate("a",
                    new GenerateOptions().onToken(id -> count[0]++).stopWhen(() -> count[0] == 2));
            same(Ending.CANCELLED, text.ending);
            same(2, text.tokens.length);
            text = model.generate("a", new GenerateOptions().onToken(id -> model.close()));
            same(Ending.CANCELLED, text.ending);
        }
    }

    public static void aListenersExceptionEndsTheText() throws Exception {
        try (Model model = tiny()) {
            int[] calls = {0};
            GenerateOptions options = new GenerateOptions().seed(1).onText(piece -> {
                throw new ArithmeticException("piece " + ++calls[0]);
            });
            fails(ArithmeticException.class, "piece 1", () -> model.generate("a", options));
            Conversation chat = new Conversation(model);
            fails(ArithmeticException.class, "piece 2", () -> chat.send("a", options));
            same(0, chat.messages().size());
            fails(IllegalStateException.class, "a listener cannot use", () -> model.generate("a",
                    new GenerateOptions().stopWhen(() -> model.encode("a", false) == null)));
            same(3, chat.send("a", new GenerateOptions().length(3)).tokens.length);
        }
    }

    public static void aConversationIsReadOnceAndForgetsWhatDoesNotFit() throws Exception {
        try (Model model = tiny()) {
            GenerateOptions options = new GenerateOptions().length(4).seed(2);
            Conversation chat = new Conversation(model, Message.system("bb"));
            Generation first = chat.send("aaaaaaaaaaaa", options), answer = first;
            same(Message.assistant(first.text), chat.messages().get(2));
            for (int turn = 0; answer.droppedMessages == 0; turn++) {
                check(turn < 5, "nothing is dropped");
                int known = answer.promptTokens.length;
                answer = chat.send("aaaaaaaaaaaa", options);
                check(answer.droppedMessages > 0 || answer.reusedTokens >= known, known);
            }
            same(3, chat.messages().size());
            same(Message.system("bb"), chat.messages().get(0));
            same(first.tokens, answer.tokens);
            model.forgetChat();
            same(0, model.chat(chat.messages().subList(0, 2), options).reusedTokens);
        }
    }

    public static void aRunFindsItsMovedBase() throws Exception {
        int[] expected;
        try (Model model = tiny()) {
            expected = model.generate("a", new GenerateOptions().seed(1)).tokens;
            model.save(path("run.ttrain"), false);
        }
        Files.move(Paths.get(path("tiny")), Paths.get(path("moved")));
        try (Model model = Model.open(path("run.ttrain"), options().base(path("moved")))) {
            same(expected, model.generate("a", new GenerateOptions().seed(1)).tokens);
        }
    }

    public static void aModelOfBytesStreamsWholeCharacters() throws Exception {
        String spec = json("{'format': 1, 'inputs': {'x': {'shape': [8], 'dtype': 'int64'}},"
                + "'data': {'type': 'text'}, 'layers': [{'type': 'embedding',"
                + "'num_embeddings': 256, 'embedding_dim': 256}], 'loss': {'type': 'cross_entropy'},"
                + "'optimizer': {'type': 'adam', 'lr': 1}, 'train': {'steps': 20, 'batch_size': 4}}");
        String text = new String(new char[20]).replace("\0", "a\ud83d\ude00");
        try (Model model = Model.open(spec.getBytes(UTF_8), options());
                Data data = Data.open(write("text.txt", text), Data.Purpose.TRAINING)) {
            model.train(data);
            List<String> pieces = new ArrayList<>();
            model.generate("a", new GenerateOptions().temperature(0).length(6).onText(pieces::add));
            same(Arrays.asList("\ud83d\ude00", "a", "\ufffd"), pieces);
            fails(Status.USAGE, "has no tokenizer", () -> model.encode("a", false));
        }
    }
}
