#include "text/jinja/value.h"

#include "base/size.h"
#include "io/file_limits.h"

#include <math.h>
#include <utf8proc.h>

enum { JINJA_BYTES_PER_STEP = 8, JINJA_NAME_SHOWN = 64 };

static jinja_value fail_jinja_run(jinja_run *run, ttrain_status status, const char *format,
                                  va_list arguments) TT_PRINTF(3, 0);
static jinja_value fail_jinja_run(jinja_run *run, ttrain_status status, const char *format,
                                  va_list arguments) {
    if (!run->failed) {
        tt_error_set_list(run->error, status, format, arguments);
        if (status == TTRAIN_ERROR_UNSUPPORTED)
            tt_error_append(run->error, " is not supported");
        if (run->line)
            tt_error_locate(run->error, "line %d", run->line);
    }
    run->failed = true;
    return tt_jinja_undefined(tt_jinja_string(""));
}

jinja_value tt_jinja_fail(jinja_run *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    jinja_value nothing = fail_jinja_run(run, TTRAIN_ERROR_SPEC, format, arguments);
    va_end(arguments);
    return nothing;
}

jinja_value tt_jinja_refuse(jinja_run *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    jinja_value nothing = fail_jinja_run(run, TTRAIN_ERROR_UNSUPPORTED, format, arguments);
    va_end(arguments);
    return nothing;
}

jinja_value tt_jinja_mismatch(jinja_run *run, const char *wanted, jinja_value found) {
    static const char *const kinds[] = {
        [JINJA_ABSENT] = "nothing",     [JINJA_NONE] = "none",
        [JINJA_BOOLEAN] = "a boolean",  [JINJA_INTEGER] = "an integer",
        [JINJA_FLOAT] = "a float",      [JINJA_STRING] = "a string",
        [JINJA_LIST] = "a list",        [JINJA_TUPLE] = "a tuple",
        [JINJA_VIEW] = "a view",        [JINJA_GENERATOR] = "a generator",
        [JINJA_DICT] = "a dict",        [JINJA_NAMESPACE] = "a namespace",
        [JINJA_LOOP] = "the loop",      [JINJA_MACRO] = "a macro",
        [JINJA_FUNCTION] = "a function"};
    if (found.kind != JINJA_UNDEFINED)
        return tt_jinja_fail(run, "%s, found %s", wanted, kinds[found.kind]);
    if (found.size == 0)
        return tt_jinja_fail(run, "%s, found an undefined value", wanted);
    return tt_jinja_fail(run, "\"%.*s\" is undefined", (int)TT_MIN(found.size, JINJA_NAME_SHOWN),
                         found.text);
}

bool tt_jinja_spend(jinja_run *run, size_t steps) {
    if (steps > TT_MAX_TEMPLATE_STEPS - run->steps)
        tt_jinja_fail(run, "takes more than the limit of %d steps", TT_MAX_TEMPLATE_STEPS);
    else
        run->steps += steps;
    return !run->failed;
}

bool tt_jinja_scan(jinja_run *run, size_t bytes) {
    return tt_jinja_spend(run, 1 + bytes / JINJA_BYTES_PER_STEP);
}

bool tt_jinja_descend(jinja_run *run) {
    if (run->depth == TT_MAX_TEMPLATE_DEPTH)
        tt_jinja_fail(run, "nested more than %d deep", TT_MAX_TEMPLATE_DEPTH);
    if (tt_jinja_spend(run, 1))
        run->depth++;
    return !run->failed;
}

void *tt_jinja_allocate(jinja_run *run, size_t count, size_t size) {
    size_t bytes;
    if (!tt_size_multiply(count, size, &bytes) || bytes > TT_MAX_TEMPLATE_MEMORY - run->bytes)
        tt_jinja_fail(run, "needs more than the limit of %d MiB", TT_MAX_TEMPLATE_MEMORY >> 20);
    if (run->failed)
        return NULL;
    run->bytes += tt_round_up(bytes, sizeof(max_align_t));
    void *memory = tt_arena_allocate(&run->arena, count, size, run->error);
    run->failed = !memory;
    return memory;
}

jinja_value tt_jinja_float(jinja_run *run, double real) {
    if (!isfinite(real))
        return tt_jinja_refuse(run, "a number that is not finite");
    return (jinja_value){.kind = JINJA_FLOAT, .real = real};
}

jinja_value tt_jinja_undefined(jinja_value name) {
    jinja_value undefined = name.kind == JINJA_STRING ? name : tt_jinja_string("");
    undefined.kind = JINJA_UNDEFINED;
    return undefined;
}

bool tt_jinja_spells(jinja_value value, const char *text) {
    return value.kind == JINJA_STRING && value.size == strlen(text) &&
           memcmp(value.text, text, value.size) == 0;
}

bool tt_jinja_is_true(jinja_value value) {
    switch (value.kind) {
    case JINJA_ABSENT:
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return false;
    case JINJA_BOOLEAN:
    case JINJA_INTEGER:
    case JINJA_FLOAT:
        return tt_jinja_real(value) != 0;
    case JINJA_STRING:
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW:
    case JINJA_DICT:
        return value.size > 0;
    default:
        return true;
    }
}

static bool have_equal_jinja_items(jinja_run *run, jinja_value a, jinja_value b) {
    if (a.size != b.size || !tt_jinja_descend(run))
        return false;
    bool equal = true;
    for (size_t i = 0; equal && i < a.size; i++) {
        if (a.kind == JINJA_DICT) {
            const jinja_value *other = tt_jinja_find(run, b, a.items[2 * i]);
            equal = other && tt_jinja_equal(run, a.items[2 * i + 1], *other);
        } else {
            equal = tt_jinja_equal(run, a.items[i], b.items[i]);
        }
    }
    run->depth--;
    return equal;
}

bool tt_jinja_equal(jinja_run *run, jinja_value a, jinja_value b) {
    if (!tt_jinja_spend(run, 1))
        return false;
    if (tt_jinja_is_whole(a) && tt_jinja_is_whole(b))
        return a.integer == b.integer;
    if (tt_jinja_is_number(a) && tt_jinja_is_number(b))
        return tt_jinja_real(a) == tt_jinja_real(b);
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return true;
    case JINJA_STRING:
        return a.size == b.size && tt_jinja_scan(run, a.size) &&
               memcmp(a.text, b.text, a.size) == 0;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_DICT:
        return have_equal_jinja_items(run, a, b);
    default:
        tt_jinja_refuse(run, "comparing values that are not data");
        return false;
    }
}

jinja_value tt_jinja_sequence(jinja_run *run, jinja_kind kind, size_t size) {
    size_t item = sizeof(jinja_value) * (kind == JINJA_DICT ? 2 : 1);
    jinja_value *items = tt_jinja_allocate(run, size, item);
    return (jinja_value){.kind = kind, .items = items, .size = items ? size : 0};
}

/* The capacity need not be stored: a sequence is full when its size is 0 or a power of two. */
static bool grow_jinja_sequence(jinja_run *run, jinja_value *sequence, size_t width) {
    size_t size = sequence->size;
    if (run->failed || (size & (size - 1)) != 0)
        return !run->failed;
    jinja_value *items = tt_jinja_allocate(run, TT_MAX(2 * size, 1), width * sizeof *items);
    if (!items)
        return false;
    if (size)
        memcpy(items, sequence->items, size * width * sizeof *items);
    sequence->items = items;
    return true;
}

void tt_jinja_push(jinja_run *run, jinja_value *list, jinja_value item) {
    if (grow_jinja_sequence(run, list, 1))
        list->items[list->size++] = item;
}

void tt_jinja_put(jinja_run *run, jinja_value *dict, jinja_value key, jinja_value value) {
    jinja_value *old = tt_jinja_find(run, *dict, key);
    if (old) {
        *old = value;
    } else if (grow_jinja_sequence(run, dict, 2)) {
        dict->items[2 * dict->size] = key;
        dict->items[2 * dict->size++ + 1] = value;
    }
}

jinja_value *tt_jinja_find(jinja_run *run, jinja_value dict, jinja_value key) {
    if (key.kind == JINJA_LIST || key.kind == JINJA_DICT)
        tt_jinja_mismatch(run, "expected a key", key);
    for (size_t i = 0; i < dict.size && !run->failed; i++)
        if (tt_jinja_equal(run, dict.items[2 * i], key))
            return &dict.items[2 * i + 1];
    return NULL;
}

jinja_value tt_jinja_iterate(jinja_run *run, jinja_value value) {
    jinja_value list = {.kind = JINJA_LIST};
    if (value.kind >= JINJA_LIST && value.kind <= JINJA_GENERATOR) {
        list.items = value.items;
        list.size = value.size;
    } else if (value.kind == JINJA_DICT) {
        list = tt_jinja_sequence(run, JINJA_LIST, value.size);
        for (size_t i = 0; i < list.size; i++)
            list.items[i] = value.items[2 * i];
    } else if (value.kind == JINJA_STRING) {
        list = tt_jinja_sequence(run, JINJA_LIST, tt_jinja_count_characters(run, value));
        for (size_t i = 0, at = 0; i < list.size; i++) {
            size_t start = at;
            tt_jinja_next_character(value, &at);
            list.items[i] = tt_jinja_substring(value, start, at);
        }
    } else if (value.kind != JINJA_UNDEFINED) {
        tt_jinja_mismatch(run, "expected something to loop over", value);
    }
    return list;
}

int32_t tt_jinja_next_character(jinja_value string, size_t *at) {
    int32_t character;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)string.text + *at,
                                               (utf8proc_ssize_t)(string.size - *at), &character);
    *at += length > 0 ? (size_t)length : 1;
    return length > 0 ? character : 0xfffd;
}

size_t tt_jinja_count_characters(jinja_run *run, jinja_value string) {
    size_t count = 0;
    if (tt_jinja_scan(run, string.size))
        for (size_t at = 0; at < string.size; count++)
            tt_jinja_next_character(string, &at);
    return count;
}

jinja_value tt_jinja_substring(jinja_value string, size_t start, size_t end) {
    string.text += start;
    string.origins = string.origins ? string.origins + start : NULL;
    string.size = end - start;
    return string;
}

bool tt_jinja_is_space(int32_t character) {
    if (character < 0x80)
        return (character >= '\t' && character <= '\r') || (character >= 0x1c && character <= ' ');
    utf8proc_category_t category = utf8proc_category(character);
    return character == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

bool tt_jinja_is_blank(const char *text) {
    jinja_value string = tt_jinja_string(text);
    for (size_t at = 0; at < string.size;)
        if (!tt_jinja_is_space(tt_jinja_next_character(string, &at)))
            return false;
    return true;
}

static bool grow_jinja_writer(jinja_writer *writer, size_t more) {
    size_t capacity = TT_MAX(writer->size + more, 2 * writer->capacity);
    char *text = tt_jinja_allocate(writer->run, capacity, 1);
    tt_jinja_origin *origins = tt_jinja_allocate(writer->run, capacity, sizeof *origins);
    if (!text || !origins)
        return false;
    if (writer->size) {
        memcpy(text, writer->text, writer->size);
        memcpy(origins, writer->origins, writer->size * sizeof *origins);
    }
    writer->text = text;
    writer->origins = origins;
    writer->capacity = capacity;
    return true;
}

void tt_jinja_write(jinja_writer *writer, jinja_value string) {
    if (!tt_jinja_spend(writer->run, 1) || string.size == 0 ||
        (string.size > writer->capacity - writer->size && !grow_jinja_writer(writer, string.size)))
        return;
    memcpy(writer->text + writer->size, string.text, string.size);
    for (size_t i = 0; i < string.size; i++)
        writer->origins[writer->size++] = tt_jinja_origin_at(string, i);
}

void tt_jinja_write_text(jinja_writer *writer, const char *text, tt_jinja_origin origin) {
    jinja_value string = tt_jinja_string(text);
    string.origin = origin;
    tt_jinja_write(writer, string);
}

void tt_jinja_write_character(jinja_writer *writer, int32_t character, tt_jinja_origin origin) {
    uint8_t bytes[5] = {0};
    utf8proc_encode_char(character, bytes);
    tt_jinja_write_text(writer, (const char *)bytes, origin);
}

jinja_value tt_jinja_written(const jinja_writer *writer) {
    return (jinja_value){.kind = JINJA_STRING,
                         .text = writer->text ? writer->text : "",
                         .origins = writer->origins,
                         .size = writer->size};
}
