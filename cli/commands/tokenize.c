/* "ttrain tokenize": each row of some data, as a model gets it. */
#include "inputs.h"
#include "output/figures.h"
#include "output/json.h"

#define SCORED_FROM "\xe2\x9f\xa6" /* U+27E6 and U+27E7, double square brackets */
#define SCORED_TO "\xe2\x9f\xa7"
#define INDENT "    "

static unsigned decode_character(const char *text, size_t length) {
    unsigned code = length == 1 ? (unsigned char)*text : (unsigned char)*text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)text[i] & 0x3fU);
    return code;
}

/* Those that cannot be seen, that reorder a line, or that could pass for our own marks. */
static bool would_mislead(unsigned code) {
    return code == 0x61c || code == 0x200b || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x2069) ||
           code == 0x27e6 || code == 0x27e7 || code == 0xfeff;
}

/* A line break is spelled out, and made only if more of the row follows. */
static void print_visibly(const char *text, size_t size, bool *owes_break) {
    for (size_t at = 0, length; at < size; at += length) {
        if (*owes_break)
            fputs("\n" INDENT, stdout);
        *owes_break = text[at] == '\n';
        size_t valid = ttrain_utf8_length(text + at);
        length = valid ? valid : 1;
        unsigned code = decode_character(text + at, length);
        if (code == '\n' || code == '\t' || code == '\r')
            printf("\\%c", code == '\n' ? 'n' : code == '\t' ? 't' : 'r');
        else if (!valid || ttrain_utf8_is_control(text + at))
            printf("\\x%02x", code);
        else if (would_mislead(code))
            printf("\\u%04x", code);
        else
            fwrite(text + at, 1, length, stdout);
    }
}

static void print_marked_text(const ttrain_token_text *text, const bool *scored) {
    bool is_open = false, owes_break = false;
    fputs(INDENT, stdout);
    for (size_t i = 0; i <= text->count; i++) {
        bool is_scored = scored && (i < text->count ? scored[i] : is_open);
        if (is_scored && !is_open)
            fputs(owes_break ? "\n" INDENT SCORED_FROM : SCORED_FROM, stdout);
        else if (is_open && !is_scored)
            fputs(SCORED_TO, stdout);
        owes_break &= is_open || !is_scored;
        is_open = is_scored;
        print_visibly(text->pieces[i].text, text->pieces[i].size, &owes_break);
    }
    puts(is_open ? SCORED_TO : "");
}

static void print_row(const ttrain_token_row *row, void *context) {
    printf("line %zu: %zu", row->line, row->text.count);
    if (row->pair.count)
        printf(" and %zu", row->pair.count);
    fputs(row->text.count + row->pair.count == 1 ? " token" : " tokens", stdout);
    if (row->scored)
        printf(", %zu scored", row->scored_count);
    if (row->cut)
        printf(", %zu more cut off", row->cut);
    if (row->target) {
        fputs(", target ", stdout);
        print_plain(stdout, *row->target ? row->target : "missing", 0);
    }
    putchar('\n');
    print_marked_text(&row->text, row->scored);
    if (row->pair.count)
        print_marked_text(&row->pair, NULL);
    (void)context;
}

static void print_totals(const ttrain_token_totals *totals) {
    printf("\nrows     %s\n", as_count((int64_t)totals->rows).text);
    printf("tokens   %s\n", as_count((int64_t)totals->tokens).text);
    if (totals->scored)
        printf("scored   %s, between " SCORED_FROM " and " SCORED_TO "\n",
               as_count((int64_t)totals->scored).text);
    if (totals->longest)
        printf("longest  %s, on line %zu\n", as_count((int64_t)totals->longest).text,
               totals->longest_line);
    if (totals->cut_rows)
        printf("cut      %s of the rows\n", as_count((int64_t)totals->cut_rows).text);
}

static void put_ids(const char *key, const int32_t *ids, size_t count) {
    json_open(key, '[');
    for (size_t i = 0; i < count; i++)
        json_integer(NULL, ids[i]);
    json_close(']');
}

static void put_row_json(const ttrain_token_row *row, void *context) {
    json_begin("tokens");
    json_integer("line", (int64_t)row->line);
    put_ids("ids", row->text.ids, row->text.count);
    json_open("scored", '[');
    for (size_t i = 0; i < row->text.count; i++)
        json_flag(NULL, row->scored && row->scored[i]);
    json_close(']');
    if (row->types)
        put_ids("type_ids", row->types, row->text.count);
    if (row->pair.count)
        put_ids("pair_ids", row->pair.ids, row->pair.count);
    if (row->cut)
        json_integer("cut", (int64_t)row->cut);
    if (row->rendered)
        json_string("text", row->rendered);
    if (row->target)
        json_string("target", row->target);
    json_end();
    (void)context;
}

static void put_totals_json(const ttrain_token_totals *totals) {
    json_begin("tokenize");
    json_integer("rows", (int64_t)totals->rows);
    json_integer("tokens", (int64_t)totals->tokens);
    json_integer("scored_tokens", (int64_t)totals->scored);
    json_integer("longest", (int64_t)totals->longest);
    json_integer("cut_rows", (int64_t)totals->cut_rows);
    json_end();
}

static int run_tokenize(const arguments *given, ttrain_error *error) {
    bool json = given->text[OPTION_JSON] != NULL;
    ttrain_tokenize_options request = {.decodes = !json,
                                       .receive = json ? put_row_json : print_row};
    ttrain_token_totals totals;
    inputs opened;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_tokenize(opened.model, opened.data, &request, &totals, error) == TTRAIN_OK;
    if (done)
        (json ? put_totals_json : print_totals)(&totals);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use tokenize_options[] = {
    {.id = OPTION_DATA, .required = true, .help = "JSON records, a table or plain text"},
    TEXT_OPTIONS,
    {.id = OPTION_TARGET, .help = "the column or key of the labels, or of the answers"},
    {.id = OPTION_ENCODING},
    {.id = OPTION_SET},
    {.id = OPTION_BASE},
    {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},
    {0},
};

const command tokenize_command = {
    .name = "tokenize",
    .operand = "MODEL",
    .summary = "Show each row of text as the model gets it, and what is scored",
    .options = tokenize_options,
    .purpose = TTRAIN_FOR_PREDICTION,
    .examples = "  ttrain tokenize SmolLM2-135M-Instruct --data chats.jsonl\n"
                "  ttrain tokenize all-MiniLM-L6-v2 --data messages.csv --text body\n"
                "  ttrain tokenize me.ttrain --data notes.txt --json\n",
    .run = run_tokenize,
};
