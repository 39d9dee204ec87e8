/* Byte-pair encoding. A word starts as its characters, and of all neighbours that have a merge the
 * earliest in the file's list are joined, again and again. A heap makes that n log n. */
#include "text/tokenizer/model.h"

#include "base/random.h"
#include "io/file_limits.h"
#include "text/tokenizer/unicode.h"

/* The pair's slot, or the free one where it belongs. */
static uint32_t *probe_merges(const tt_word_model *model, int32_t left, int32_t right) {
    uint64_t pair = (uint64_t)left << 32 | (uint32_t)right;
    size_t mask = ((size_t)1 << model->merge_slot_bits) - 1;
    for (size_t at = (size_t)tt_random_bits(model->merge_key, pair);; at++) {
        uint32_t *slot = &model->merge_slots[at & mask];
        if (!*slot || (model->about.merges[*slot - 1].left == left &&
                       model->about.merges[*slot - 1].right == right))
            return slot;
    }
}

static bool index_merges(tt_word_model *model, tt_error *error) {
    while ((size_t)1 << model->merge_slot_bits <= 2 * model->about.merge_count)
        model->merge_slot_bits++;
    model->merge_slots = tt_arena_allocate(&model->arena, (size_t)1 << model->merge_slot_bits,
                                           sizeof *model->merge_slots, error);
    if (!model->merge_slots)
        return false;
    model->merge_key = tt_random_bits((uintptr_t)model->merge_slots, 0); /* as for a token table */
    model->about.merges = model->merges.data;
    for (uint32_t rank = 0; rank < model->about.merge_count; rank++)
        *probe_merges(model, model->about.merges[rank].left, model->about.merges[rank].right) =
            rank + 1;
    return true;
}

/* Reads ["a", "b"], or the older "a b", as the joined text and the length of its left part. */
static bool scan_merge_text(tt_scanner *scanner, char text[TT_MAX_TOKEN_BYTES + 1], size_t *left,
                            size_t *length, tt_error *error) {
    if (tt_scan_take(scanner, '[')) {
        if (!tt_scan_string(scanner, text, TT_MAX_TOKEN_BYTES, left, error) ||
            !tt_scan_expect(scanner, ',', error) ||
            !tt_scan_string(scanner, text + *left, TT_MAX_TOKEN_BYTES - *left, length, error))
            return false;
        *length += *left;
        return tt_scan_expect(scanner, ']', error);
    }
    if (!tt_scan_string(scanner, text, TT_MAX_TOKEN_BYTES + 1, length, error))
        return false;
    char *space = memchr(text, ' ', *length);
    *left = space ? (size_t)(space - text) : 0;
    if (!space || memchr(space + 1, ' ', *length - *left - 1))
        return tt_fail_scan(scanner, error, "expected two tokens with a space between them");
    memmove(space, space + 1, --*length - *left);
    return true;
}

static bool scan_merge(tt_scanner *scanner, void *target, tt_error *error) {
    tt_word_model *model = target;
    char text[TT_MAX_TOKEN_BYTES + 1];
    tt_text_piece joined = {.text = text};
    size_t left;
    if (!scan_merge_text(scanner, text, &left, &joined.length, error))
        return false;
    tt_text_piece parts[] = {tt_piece_slice(joined, 0, left),
                             tt_piece_slice(joined, left, joined.length), joined};
    int32_t ids[TT_COUNT(parts)];
    for (size_t i = 0; i < TT_COUNT(parts); i++) {
        ids[i] = tt_token_table_find(&model->vocabulary, parts[i]);
        if (ids[i] < 0)
            return tt_fail_scan(scanner, error, "\"%.*s\" is not in the vocabulary",
                                (int)TT_MIN(parts[i].length, 64), parts[i].text);
    }
    size_t count = model->about.merge_count;
    if (count == TT_MAX_MERGES)
        return tt_fail_scan(scanner, error, "too many merges; the limit is %d", TT_MAX_MERGES);
    tt_token_merge *merges = tt_growing_reserve(&model->merges, count + 1, sizeof *merges, error);
    if (merges)
        merges[model->about.merge_count++] = (tt_token_merge){ids[0], ids[1], ids[2]};
    return merges;
}

bool tt_bpe_read(const cJSON *object, tt_scanner merges, tt_word_model *model, tt_error *error) {
    static const char *const unsupported[] = {"dropout", "continuing_subword_prefix",
                                              "end_of_word_suffix"};
    for (size_t i = 0; i < TT_COUNT(unsupported); i++) {
        const cJSON *item = tt_tokenizer_setting(object, unsupported[i]);
        if (item && !(cJSON_IsString(item) ? !*item->valuestring : cJSON_GetNumberValue(item) == 0))
            return tt_refuse_tokenizer_key(object, unsupported[i], error);
    }
    if (!merges.at)
        return tt_fail_tokenizer_key(object, "merges", "a list", error);
    return tt_read_tokenizer_flag(object, "fuse_unk", &model->fuses_unknown, error) &&
           tt_read_tokenizer_flag(object, "ignore_merges", &model->about.ignore_merges, error) &&
           (tt_scan_each(&merges, '[', scan_merge, model, error) || tt_fail_at(error, "merges")) &&
           index_merges(model, error);
}

/* A token of the word so far, in a doubly linked list whose ends are -1. */
typedef struct {
    int32_t id; /* -1 once it has been merged into the one before */
    int32_t previous, next;
    uint32_t origin;
} bpe_symbol;

typedef struct {
    tt_speller *speller;
    bpe_symbol *symbols;
    int32_t count;
    /* A heap of possible merges, each a rank above the left symbol's index. Some are stale. */
    uint64_t *queue;
    size_t queued;
} bpe_word;

static void add_bpe_symbol(bpe_word *word, int32_t id, size_t origin) {
    int32_t last = word->count - 1;
    if (last >= 0) {
        word->symbols[last].next = word->count;
        origin = TT_MAX(origin, word->symbols[last].origin);
    }
    word->symbols[word->count++] = (bpe_symbol){id, last, -1, (uint32_t)origin};
}

/* As in `tokenizers`, an unknown character's token waits for the next known character, so bytes
 * that are spelled out in between come before it. */
static bool add_bpe_characters(bpe_word *word, tt_text_piece text, tt_error *error) {
    const tt_word_model *model = word->speller->model;
    size_t unknown_origin = SIZE_MAX;
    for (size_t at = 0; at < text.length;) {
        tt_text_piece character = tt_piece_slice(text, at, tt_char_end(text.text, at));
        size_t origin = tt_piece_origin(character, 0);
        int32_t id = tt_token_table_find(&model->vocabulary, character);
        bool is_known = tt_is_ordinary_token(model, id);
        at += character.length;
        if (!is_known && tt_can_spell_bytes(model, character)) {
            for (size_t i = 0; i < character.length; i++)
                add_bpe_symbol(word, model->byte_tokens[(uint8_t)character.text[i]], origin);
            continue;
        }
        if (unknown_origin != SIZE_MAX && (is_known || !model->fuses_unknown)) {
            add_bpe_symbol(word, model->about.unknown, unknown_origin);
            unknown_origin = SIZE_MAX;
        }
        if (is_known)
            add_bpe_symbol(word, id, origin);
        else if (model->about.unknown >= 0)
            unknown_origin = TT_MIN(unknown_origin, origin);
        else if (model->names_unknown)
            return tt_spell_unknown(word->speller, character, error);
    }
    if (unknown_origin != SIZE_MAX)
        add_bpe_symbol(word, model->about.unknown, unknown_origin);
    return true;
}

/* Queues the merge of a symbol with the next, if they have one. */
static bool queue_bpe_merge(bpe_word *word, int32_t left, tt_error *error) {
    const tt_word_model *model = word->speller->model;
    if (left < 0 || word->symbols[left].next < 0)
        return true;
    uint32_t slot =
        *probe_merges(model, word->symbols[left].id, word->symbols[word->symbols[left].next].id);
    if (!slot || model->is_special[model->about.merges[slot - 1].merged])
        return true;
    word->queue =
        tt_growing_reserve(&word->speller->queue, word->queued + 1, sizeof *word->queue, error);
    if (!word->queue)
        return false;
    uint64_t entry = (uint64_t)(slot - 1) << 32 | (uint32_t)left;
    size_t at = word->queued++;
    for (; at > 0 && word->queue[(at - 1) / 2] > entry; at = (at - 1) / 2)
        word->queue[at] = word->queue[(at - 1) / 2];
    word->queue[at] = entry;
    return true;
}

static uint64_t take_first_bpe_merge(bpe_word *word) {
    uint64_t *queue = word->queue, first = queue[0], last = queue[--word->queued];
    size_t at = 0;
    for (size_t child = 1; child < word->queued; at = child, child = 2 * at + 1) {
        child += child + 1 < word->queued && queue[child + 1] < queue[child];
        if (last < queue[child])
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return first;
}

static bool merge_bpe_symbols(bpe_word *word, tt_error *error) {
    bpe_symbol *symbols = word->symbols;
    for (int32_t i = 0; i < word->count; i++)
        if (!queue_bpe_merge(word, i, error))
            return false;
    while (word->queued) {
        uint64_t entry = take_first_bpe_merge(word);
        const tt_token_merge *merge = &word->speller->model->about.merges[entry >> 32];
        int32_t left = (int32_t)(entry & INT32_MAX), right = symbols[left].next;
        if (symbols[left].id != merge->left || right < 0 || symbols[right].id != merge->right)
            continue;
        symbols[left].id = merge->merged;
        symbols[left].next = symbols[right].next;
        symbols[right].id = -1;
        if (symbols[left].next >= 0)
            symbols[symbols[left].next].previous = left;
        if (!queue_bpe_merge(word, symbols[left].previous, error) ||
            !queue_bpe_merge(word, left, error))
            return false;
    }
    return true;
}

bool tt_bpe_spell(tt_speller *speller, tt_text_piece text, tt_error *error) {
    const tt_word_model *model = speller->model;
    int32_t whole = model->about.ignore_merges ? tt_token_table_find(&model->vocabulary, text) : -1;
    if (tt_is_ordinary_token(model, whole))
        return tt_token_list_push(speller->tokens, whole, tt_piece_origin(text, 0), error);

    bpe_word word = {.speller = speller};
    word.symbols = tt_growing_reserve(&speller->nodes, text.length, sizeof *word.symbols, error);
    if (!word.symbols || !add_bpe_characters(&word, text, error) ||
        !merge_bpe_symbols(&word, error))
        return false;
    for (int32_t i = word.count ? 0 : -1; i >= 0; i = word.symbols[i].next)
        if (!tt_token_list_push(speller->tokens, word.symbols[i].id, word.symbols[i].origin, error))
            return false;
    return true;
}
