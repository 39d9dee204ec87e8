/* "ttrain chat": holds a conversation, in which each line of standard input is a turn. */
#include "failure.h"
#include "generation.h"
#include "inputs.h"
#include "output/json.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No context holds this much text. */
enum { LONGEST_TURN = 4 << 20 };

typedef struct {
    ttrain_model *model;
    const arguments *given;
    bool is_typed;
    size_t line_number;
    uint64_t answers;
    ttrain_message *messages; /* whose contents are owned */
    size_t count;
} conversation;

/* A message is a C string, and a model may write a zero byte. */
static char *copy_without_zeros(const char *text, size_t size) {
    char *copy = calloc(size + 1, 1);
    for (size_t i = 0, length = 0; copy && i < size; i++)
        if (text[i])
            copy[length++] = text[i];
    return copy;
}

static bool add_message(conversation *chat, const char *role, const char *content, size_t size,
                        ttrain_error *error) {
    ttrain_message *messages = realloc(chat->messages, (chat->count + 1) * sizeof *messages);
    if (!messages)
        return out_of_memory(error);
    chat->messages = messages;
    messages[chat->count] = (ttrain_message){role, copy_without_zeros(content, size)};
    return messages[chat->count++].content || out_of_memory(error);
}

static void remove_messages(conversation *chat, size_t first, size_t count) {
    if (!chat->messages)
        return;
    for (size_t i = first; i < first + count; i++)
        free((void *)chat->messages[i].content);
    chat->count -= count;
    for (size_t i = first; i < chat->count; i++)
        chat->messages[i] = chat->messages[i + count];
}

/* Gives a line without its end or a byte order mark, or NULL after the last. */
static bool read_line(conversation *chat, const char **line, ttrain_error *error) {
    static char text[LONGEST_TURN + 1];
    size_t length = 0;
    int byte;
    chat->line_number++;
    while ((byte = getchar()) != EOF && byte != '\n') {
        if (byte == 0)
            return fail(error, TTRAIN_ERROR_DATA,
                        "standard input: line %zu has a zero byte; expected UTF-8 text",
                        chat->line_number);
        if (length == LONGEST_TURN)
            return fail(error, TTRAIN_ERROR_DATA, "standard input: line %zu is longer than %d MiB",
                        chat->line_number, LONGEST_TURN >> 20);
        text[length++] = (char)byte;
    }
    if (ferror(stdin))
        return fail(error, TTRAIN_ERROR_IO, "cannot read standard input: %s", strerror(errno));
    bool has_ended = byte == EOF && length == 0;
    length -= length && text[length - 1] == '\r';
    text[length] = '\0';
    *line = has_ended ? NULL : text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3);
    return true;
}

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

static bool was_interrupted(void *context) {
    (void)context;
    return interrupted;
}

/* While the model writes, Ctrl-C ends only the answer. */
static bool write_answer(conversation *chat, generation *text, ttrain_error *error) {
    if (!prepare_generation(text, chat->model, chat->given, error))
        return false;
    text->request.seed += chat->answers++;
    text->request.should_stop = was_interrupted;
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART}, former;
    sigemptyset(&action.sa_mask);
    interrupted = 0;
    sigaction(SIGINT, &action, &former);
    ttrain_status status =
        ttrain_chat(chat->model, chat->messages, chat->count, &text->request, error);
    sigaction(SIGINT, &former, NULL);
    return status == TTRAIN_OK;
}

static void report_answer(const conversation *chat, generation *text, const char *line) {
    const ttrain_generation *result = text->result;
    if (chat->given->text[OPTION_JSON]) {
        json_begin("chat");
        json_generation(line, result);
        json_integer("reused_tokens", (int64_t)result->reused_tokens);
        json_integer("dropped_messages", (int64_t)result->dropped_messages);
        json_end();
        return;
    }
    finish_printing(text, true);
    if (result->dropped_messages)
        fprintf(stderr,
                "the conversation has outgrown the model's context%s; its oldest %zu messages "
                "are forgotten\n",
                chat->given->text[OPTION_MEMORY_LIMIT] ? " or --memory-limit" : "",
                result->dropped_messages);
}

/* One who types can try again after a line that the model cannot take. */
static bool refuse_turn(conversation *chat, ttrain_error *error) {
    if (error->status != TTRAIN_ERROR_DATA)
        return false;
    ttrain_error cause = *error;
    if (!chat->is_typed)
        return fail(error, cause.status, "standard input: line %zu: %s", chat->line_number,
                    cause.message);
    fputs("ttrain: ", stderr);
    print_plain(stderr, cause.message, 0);
    fputc('\n', stderr);
    remove_messages(chat, chat->count - 1, 1);
    return true;
}

static bool take_turn(conversation *chat, const char *line, ttrain_error *error) {
    generation text;
    if (!add_message(chat, "user", line, strlen(line), error))
        return false;
    if (!write_answer(chat, &text, error))
        return refuse_turn(chat, error);
    report_answer(chat, &text, line);
    remove_messages(chat, chat->given->text[OPTION_SYSTEM] ? 1 : 0, text.result->dropped_messages);
    if (text.result->token_count)
        return add_message(chat, "assistant", text.result->text, text.result->text_size, error);
    remove_messages(chat, chat->count - 1, 1); /* it was interrupted before it began */
    return true;
}

static bool stop_at_once(void *context) {
    (void)context;
    return true;
}

/* A model that cannot chat is refused before anything is typed. */
static bool check_model_chats(const conversation *chat, ttrain_error *error) {
    const char *system = chat->given->text[OPTION_SYSTEM];
    const ttrain_message messages[] = {{"system", system}, {"user", "?"}};
    size_t first = system ? 0 : 1;
    generation text;
    if (!prepare_generation(&text, chat->model, chat->given, error))
        return false;
    text.request.should_stop = stop_at_once;
    return ttrain_chat(chat->model, messages + first, 2 - first, &text.request, error) == TTRAIN_OK;
}

static bool converse(conversation *chat, ttrain_error *error) {
    const char *system = chat->given->text[OPTION_SYSTEM];
    if (!check_model_chats(chat, error) ||
        (system && !add_message(chat, "system", system, strlen(system), error)))
        return false;
    if (chat->is_typed)
        fputs("Ctrl-C ends an answer, and Ctrl-D the conversation.\n", stderr);
    while (!ferror(stdout)) {
        const char *line = NULL;
        if (chat->is_typed) {
            fputs("> ", stderr);
            fflush(stderr);
        }
        if (!read_line(chat, &line, error))
            return false;
        if (!line)
            break;
        if (line[strspn(line, " \t")] && !take_turn(chat, line, error))
            return false;
    }
    if (chat->is_typed)
        fputc('\n', stderr);
    return true;
}

static int run_chat(const arguments *given, ttrain_error *error) {
    signal(SIGINT, SIG_DFL); /* a phone's shell starts it with the signal ignored */
    inputs opened;
    bool done = open_inputs(given, &opened, error);
    conversation chat = {.model = opened.model,
                         .given = given,
                         .is_typed = isatty(STDIN_FILENO) || getenv(TYPING_VARIABLE)};
    done = done && converse(&chat, error);
    remove_messages(&chat, 0, chat.count);
    free(chat.messages);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use chat_options[] = {
    {.id = OPTION_SYSTEM},
    {.id = OPTION_LENGTH, .help = "the most tokens of an answer (default: 512)"},
    SAMPLING_OPTIONS,
    {.id = OPTION_SET},
    INIT_OPTIONS,
    {.id = OPTION_BASE},
    {.id = OPTION_LAST},
    ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE},
    {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},
    {0},
};

const command chat_command = {
    .name = "chat",
    .operand = "RUN",
    .converses = true,
    .summary = "Talk with a language model, a line of standard input at a time",
    .options = chat_options,
    .examples = "  ttrain chat me.ttrain\n"
                "  ttrain chat SmolLM2-135M-Instruct --system 'Answer in one line.'\n"
                "  ttrain chat me.ttrain --json < questions.txt\n",
    .run = run_chat,
};
