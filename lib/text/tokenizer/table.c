#include "text/tokenizer/table.h"

#include "base/random.h"
#include "io/file_limits.h"
#include "text/tokenizer/settings.h"
#include "text/tokenizer/unicode.h"

#include <stdlib.h>

typedef struct {
    uint32_t start; /* in `texts`, plus 1; 0 for an id with no text */
    uint16_t length;
    uint16_t check; /* more bits of the hash, which spare most looks at the text */
} token_entry;

/* FNV-1a, which can go on from a prefix's hash. */
static uint64_t hash_token_text(uint64_t hash, tt_text_piece text) {
    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (uint8_t)text.text[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint16_t token_hash_check(uint64_t hash) {
    return (uint16_t)(hash >> 24);
}

tt_text_piece tt_token_table_text(const tt_token_table *table, int32_t id) {
    const token_entry *entries = table->entries.data;
    if (id < 0 || id >= table->size || !entries[id].start)
        return (tt_text_piece){0};
    return (tt_text_piece){.text = (const char *)table->texts.data + entries[id].start - 1,
                           .length = entries[id].length};
}

/* The slot of the text that is `lead` and then `rest`, or the free one where it belongs. */
static int32_t *probe_token_table(const tt_token_table *table, uint64_t hash, tt_text_piece lead,
                                  tt_text_piece rest) {
    const token_entry *entries = table->entries.data;
    for (size_t at = (size_t)(hash ^ hash >> 32);; at++) {
        int32_t *slot = &table->slots[at & (table->capacity - 1)];
        if (!*slot)
            return slot;
        const token_entry *entry = &entries[*slot - 1];
        const char *text = (const char *)table->texts.data + entry->start - 1;
        if (entry->check == token_hash_check(hash) && entry->length == lead.length + rest.length &&
            memcmp(text, lead.text, lead.length) == 0 &&
            memcmp(text + lead.length, rest.text, rest.length) == 0)
            return slot;
    }
}

static int32_t *find_token_slot(const tt_token_table *table, tt_text_piece text) {
    return probe_token_table(table, hash_token_text(table->key, text), tt_piece_of(""), text);
}

int32_t tt_token_table_find(const tt_token_table *table, tt_text_piece text) {
    return table->count ? *find_token_slot(table, text) - 1 : -1;
}

/* Keeps the slots at most half full. */
static bool grow_token_slots(tt_token_table *table, tt_error *error) {
    size_t old_capacity = table->capacity, capacity = old_capacity ? 2 * old_capacity : 64;
    int32_t *old = table->slots, *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return tt_fail_memory(error);
    /* An address differs from run to run, so a file's tokens cannot be chosen to collide. */
    if (!old)
        table->key = tt_random_bits((uintptr_t)slots, 0);
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++)
        if (old[i])
            *find_token_slot(table, tt_token_table_text(table, old[i] - 1)) = old[i];
    free(old);
    return true;
}

static bool check_new_token(const tt_token_table *table, tt_text_piece text, int32_t id,
                            tt_error *error) {
    if (id >= TT_MAX_TOKENS)
        return tt_fail_tokenizer(error, "too many tokens; the limit is %d", TT_MAX_TOKENS);
    if (text.length > TT_MAX_TOKEN_BYTES)
        return tt_fail_tokenizer(error, "a token has %zu bytes; the limit is %d", text.length,
                                 TT_MAX_TOKEN_BYTES);
    if (table->text_bytes > TT_MAX_TOKENIZER_BYTES) /* a normalizer can lengthen them */
        return tt_fail_tokenizer(error, "the tokens are too long together; the limit is %d bytes",
                                 TT_MAX_TOKENIZER_BYTES);
    return !tt_token_table_text(table, id).text ||
           tt_fail_tokenizer(error, "two tokens have the id %d", (int)id);
}

bool tt_token_table_add(tt_token_table *table, tt_text_piece text, int32_t id, tt_error *error) {
    if (!check_new_token(table, text, id, error) ||
        ((size_t)table->count == table->capacity / 2 && !grow_token_slots(table, error)))
        return false;
    token_entry *entries =
        tt_growing_reserve(&table->entries, (size_t)id + 1, sizeof *entries, error);
    char *texts =
        entries ? tt_growing_reserve(&table->texts, table->text_bytes + text.length + 1, 1, error)
                : NULL;
    if (!texts)
        return false;
    while (table->size <= id)
        entries[table->size++] = (token_entry){0};
    uint64_t hash = hash_token_text(table->key, text);
    entries[id] = (token_entry){(uint32_t)table->text_bytes + 1, (uint16_t)text.length,
                                token_hash_check(hash)};
    char *copy = memcpy(texts + table->text_bytes, text.text, text.length);
    copy[text.length] = '\0';
    table->text_bytes += text.length + 1;
    uint16_t *longest = &table->longest[(uint8_t)*copy];
    *longest = TT_MAX(*longest, entries[id].length);

    int32_t *slot = probe_token_table(table, hash, tt_piece_of(""), text);
    table->count += !*slot;
    *slot = id + 1;
    return true;
}

void tt_token_table_free(tt_token_table *table) {
    free(table->entries.data);
    free(table->texts.data);
    free(table->slots);
}

tt_prefix_walk tt_prefix_walk_begin(const tt_token_table *table, tt_text_piece lead,
                                    tt_text_piece text) {
    size_t longest = table->longest[(uint8_t)(lead.length ? *lead.text : *text.text)];
    text.length = TT_MIN(text.length, longest - TT_MIN(longest, lead.length));
    return (tt_prefix_walk){0, table, lead, text, hash_token_text(table->key, lead)};
}

int32_t tt_prefix_walk_next(tt_prefix_walk *walk) {
    while (walk->length < walk->text.length) {
        size_t end = tt_char_end(walk->text.text, walk->length);
        walk->hash = hash_token_text(walk->hash, tt_piece_slice(walk->text, walk->length, end));
        walk->length = end;
        int32_t slot = *probe_token_table(walk->table, walk->hash, walk->lead,
                                          tt_piece_slice(walk->text, 0, end));
        if (slot)
            return slot - 1;
    }
    return -1;
}
