#include "text/jinja/lexer.h"

#include "base/utf8.h"
#include "io/file_limits.h"
#include "text/jinja/convert.h"

typedef struct {
    jinja_run *run;
    jinja_value source; /* a zero follows it */
    size_t at, counted; /* the run's line is that of byte `counted` */
    jinja_token *first, *last;
} jinja_lexer;

static const char *jinja_rest(const jinja_lexer *lexer) {
    return lexer->source.text + lexer->at;
}

static bool skip_jinja_text(jinja_lexer *lexer, const char *text) {
    bool is_there = strncmp(jinja_rest(lexer), text, strlen(text)) == 0;
    lexer->at += is_there ? strlen(text) : 0;
    return is_there;
}

static void skip_jinja_space(jinja_lexer *lexer) {
    for (size_t next = lexer->at; next < lexer->source.size; lexer->at = next)
        if (!tt_jinja_is_space(tt_jinja_next_character(lexer->source, &next)))
            break;
}

static void count_jinja_lines(jinja_lexer *lexer) {
    for (; lexer->run->line && lexer->counted < lexer->at; lexer->counted++)
        lexer->run->line += lexer->source.text[lexer->counted] == '\n';
}

static void add_jinja_token(jinja_lexer *lexer, jinja_token_kind kind, const char *word,
                            jinja_value value) {
    jinja_token *token = tt_jinja_allocate(lexer->run, 1, sizeof *token);
    if (!token)
        return;
    *token = (jinja_token){kind, lexer->run->line, word, value, token};
    *(lexer->last ? &lexer->last->next : &lexer->first) = token;
    lexer->last = token;
}

static void add_jinja_symbol(jinja_lexer *lexer, const char *symbol) {
    add_jinja_token(lexer, JINJA_TOKEN_SYMBOL, symbol, (jinja_value){0});
}

/* The number that up to `most` digits spell, or -1 if there are fewer than `least`. */
static int64_t read_escape_digits(jinja_lexer *lexer, int base, int least, int most) {
    static const char digits[] = "0123456789abcdef";
    int64_t code = 0;
    int count = 0;
    for (; count < most; count++, lexer->at++) {
        char c = *jinja_rest(lexer);
        const char *digit = memchr(digits, c >= 'A' ? c | 0x20 : c, (size_t)base);
        if (!digit)
            break;
        code = code * base + (digit - digits);
    }
    return count < least ? -1 : code;
}

/* What follows a backslash. */
static void read_jinja_escape(jinja_lexer *lexer, jinja_writer *writer) {
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"", hex[] = "xuU";
    char c = *jinja_rest(lexer);
    const char *letter = c ? strchr(letters, c) : NULL, *width = c ? strchr(hex, c) : NULL;
    int64_t code = '\\';
    if (skip_jinja_text(lexer, "\n"))
        return;
    lexer->at += letter || width;
    if (letter)
        code = (uint8_t)meanings[letter - letters];
    else if (width)
        code = read_escape_digits(lexer, 16, 2 << (width - hex), 2 << (width - hex));
    else if (c >= '0' && c <= '7')
        code = read_escape_digits(lexer, 8, 1, 3);
    if (c == 'N' || c & 0x80 || code <= 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        tt_jinja_refuse(lexer->run, "this escape in a string");
    else
        tt_jinja_write_character(writer, (int32_t)code, 0);
}

static void lex_jinja_string(jinja_lexer *lexer) {
    const char quote[] = {lexer->source.text[lexer->at++], '\0'}, stops[] = {*quote, '\\', '\0'};
    jinja_writer writer = {.run = lexer->run};
    while (!lexer->run->failed && !skip_jinja_text(lexer, quote)) {
        size_t start = lexer->at;
        lexer->at += strcspn(jinja_rest(lexer), stops);
        tt_jinja_write(&writer, tt_jinja_substring(lexer->source, start, lexer->at));
        if (skip_jinja_text(lexer, "\\"))
            read_jinja_escape(lexer, &writer);
        else if (!*jinja_rest(lexer))
            tt_jinja_fail(lexer->run, "a string is not closed");
    }
    add_jinja_token(lexer, JINJA_TOKEN_LITERAL, "", tt_jinja_written(&writer));
}

static void lex_jinja_number(jinja_lexer *lexer) {
    /* The digits after a dot are an index, so a.0.1 holds no float. */
    jinja_value span = lexer->source;
    if (lexer->at > 0 && jinja_rest(lexer)[-1] == '.')
        span.size = lexer->at + strspn(jinja_rest(lexer), "0123456789");
    jinja_value number = tt_jinja_read_number(lexer->run, span, &lexer->at);
    add_jinja_token(lexer, JINJA_TOKEN_LITERAL, "", number);
}

/* Returns the change in the number of open brackets. */
static int lex_jinja_token(jinja_lexer *lexer) {
    static const char *const symbols[] = {"//", "**", "==", "!=", ">=", "<=", "+", "-", "/",
                                          "*",  "%",  "~",  "[",  "]",  "(",  ")", "{", "}",
                                          ">",  "<",  "=",  ".",  ":",  "|",  ","};
    const char *rest = jinja_rest(lexer);
    size_t length = strspn(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (*rest >= '0' && *rest <= '9') {
        lex_jinja_number(lexer);
    } else if (length > 0) {
        char *name = tt_jinja_allocate(lexer->run, length + 1, 1);
        if (length > TT_MAX_TEMPLATE_NAME)
            tt_jinja_refuse(lexer->run, "a name of more than %d letters", TT_MAX_TEMPLATE_NAME);
        if (name)
            add_jinja_token(lexer, JINJA_TOKEN_NAME, memcpy(name, rest, length), (jinja_value){0});
        lexer->at += length;
    } else if (*rest == '"' || *rest == '\'') {
        lex_jinja_string(lexer);
    } else {
        for (size_t i = 0; i < TT_COUNT(symbols); i++) {
            if (skip_jinja_text(lexer, symbols[i])) {
                add_jinja_symbol(lexer, symbols[i]);
                return (strchr("([{", *rest) != NULL) - (strchr(")]}", *rest) != NULL);
            }
        }
        tt_jinja_fail(lexer->run, "unexpected \"%.*s\"", (int)tt_utf8_length(rest), rest);
    }
    return 0;
}

/* Passes the end of a tag, if it is there, and the white space that it swallows. */
static bool close_jinja_tag(jinja_lexer *lexer, const char *end) {
    bool is_block = *end != '}';
    char sign = *jinja_rest(lexer);
    size_t has_sign = sign == '-' || (sign == '+' && is_block);
    if (strncmp(jinja_rest(lexer) + has_sign, end, 2) != 0)
        return false;
    lexer->at += has_sign + 2;
    if (sign == '-')
        skip_jinja_space(lexer);
    else if (is_block && sign != '+')
        skip_jinja_text(lexer, "\n");
    return true;
}

/* The tokens up to `end`, or if that is NULL up to the end of the source. */
static void lex_jinja_code(jinja_lexer *lexer, const char *end) {
    int open_brackets = 0;
    while (!lexer->run->failed) {
        skip_jinja_space(lexer);
        count_jinja_lines(lexer);
        if (!*jinja_rest(lexer))
            return; /* the parser says what is missing */
        if (end && open_brackets <= 0 && close_jinja_tag(lexer, end)) {
            add_jinja_symbol(lexer, end);
            return;
        }
        open_brackets += lex_jinja_token(lexer);
    }
}

/* The text from `start` to the tag at `end`, less the white space that the tag swallows. */
static jinja_value trim_before_jinja_tag(jinja_value source, size_t start, size_t end) {
    const char *tag = source.text + end;
    size_t kept = start, line = end;
    for (size_t at = start; at < end;)
        if (!tt_jinja_is_space(tt_jinja_next_character(source, &at)))
            kept = at;
    while (line > kept && source.text[line - 1] != '\n')
        line--;
    if (*tag && tag[2] == '-')
        end = kept;
    else if (*tag && tag[1] != '{' && tag[2] != '+' && (line == 0 || source.text[line - 1] == '\n'))
        end = line;
    return tt_jinja_substring(source, start, end);
}

static void lex_jinja_template(jinja_lexer *lexer) {
    while (!lexer->run->failed && *jinja_rest(lexer)) {
        size_t start = lexer->at;
        const char *tag = jinja_rest(lexer);
        while (*tag && !(tag[0] == '{' && tag[1] && strchr("{%#", tag[1])))
            tag++;
        lexer->at = (size_t)(tag - lexer->source.text);
        jinja_value text = trim_before_jinja_tag(lexer->source, start, lexer->at);
        if (text.size > 0)
            add_jinja_token(lexer, JINJA_TOKEN_TEXT, "", text);
        if (!*tag)
            return;
        count_jinja_lines(lexer);
        lexer->at += 2U + (tag[2] == '-' || tag[2] == '+');
        if (tag[1] != '#') {
            add_jinja_symbol(lexer, tag[1] == '{' ? "{{" : "{%");
            lex_jinja_code(lexer, tag[1] == '{' ? "}}" : "%}");
            continue;
        }
        for (; !lexer->run->failed && !close_jinja_tag(lexer, "#}"); lexer->at++)
            if (!*jinja_rest(lexer))
                tt_jinja_fail(lexer->run, "a comment is not closed");
    }
}

/* A copy in which each line ends in \n, except the last. */
static jinja_value copy_jinja_source(jinja_run *run, const char *source, size_t size) {
    if (size > TT_MAX_TEMPLATE_BYTES)
        tt_jinja_fail(run, "has %zu bytes; the limit is %d", size, TT_MAX_TEMPLATE_BYTES);
    char *text = tt_jinja_allocate(run, size + 1, 1);
    if (!text)
        return tt_jinja_string("");
    size_t length = 0;
    for (size_t i = 0; i < size; i++)
        if (source[i] != '\n' || i == 0 || source[i - 1] != '\r')
            text[length++] = (char)(source[i] == '\r' ? '\n' : source[i]);
    if (length > 0 && text[length - 1] == '\n')
        text[--length] = '\0';
    for (size_t at = 0; at < length && !run->failed; at += tt_utf8_length(text + at))
        if (tt_utf8_length(text + at) == 0)
            tt_jinja_fail(run, "is not text in UTF-8");
    return tt_jinja_string(text);
}

const jinja_token *tt_jinja_lex(jinja_run *run, const char *source, size_t size, bool is_template) {
    jinja_lexer lexer = {.run = run, .source = copy_jinja_source(run, source, size)};
    run->line = is_template;
    if (is_template)
        lex_jinja_template(&lexer);
    else
        lex_jinja_code(&lexer, NULL);
    add_jinja_token(&lexer, JINJA_TOKEN_END, "", (jinja_value){0});
    return run->failed ? NULL : lexer.first;
}
