#include "base/dictionary.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

/* Open addressing in a table that is at most half full. */
struct tt_dictionary_slot {
    uint32_t hash;
    int32_t ordinal; /* the word's number plus 1; 0 if the slot is free */
};

/* FNV-1a from the dictionary's own key, folded so that the low bits depend on all the others. */
static uint32_t hash_dictionary_word(const tt_dictionary *dictionary, const char *word) {
    uint64_t hash = dictionary->key;
    for (; *word; word++)
        hash = (hash ^ (uint8_t)*word) * UINT64_C(0x100000001b3);
    return (uint32_t)(hash ^ hash >> 32);
}

/* The word's slot, or the free one where it belongs. A NULL word matches none. */
static struct tt_dictionary_slot *probe_dictionary(const tt_dictionary *dictionary,
                                                   const char *word, uint32_t hash) {
    for (size_t at = hash;; at++) {
        struct tt_dictionary_slot *slot = &dictionary->slots[at & (dictionary->capacity - 1)];
        if (!slot->ordinal ||
            (word && slot->hash == hash && strcmp(dictionary->words[slot->ordinal - 1], word) == 0))
            return slot;
    }
}

static bool grow_dictionary(tt_dictionary *dictionary, tt_error *error) {
    size_t old_capacity = dictionary->capacity, capacity = old_capacity ? 2 * old_capacity : 16;
    struct tt_dictionary_slot *old = dictionary->slots;
    struct tt_dictionary_slot *slots = capacity <= INT32_MAX ? calloc(capacity, sizeof *old) : NULL;
    const char **words =
        slots ? (const char **)realloc((void *)dictionary->words, capacity / 2 * sizeof *words)
              : NULL;
    if (!words) {
        free(slots);
        return tt_fail_memory(error);
    }
    /* An address differs from run to run, so a file's words cannot be chosen to collide. No number
     * depends on it. */
    if (!old_capacity)
        dictionary->key = tt_random_bits((uintptr_t)slots, 0);
    dictionary->words = words;
    dictionary->slots = slots;
    dictionary->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].ordinal)
            *probe_dictionary(dictionary, NULL, old[i].hash) = old[i];
    free(old);
    return true;
}

int32_t tt_dictionary_find(const tt_dictionary *dictionary, const char *word) {
    if (!dictionary->count)
        return -1;
    return probe_dictionary(dictionary, word, hash_dictionary_word(dictionary, word))->ordinal - 1;
}

int32_t tt_dictionary_add(tt_dictionary *dictionary, const char *word, tt_error *error) {
    if ((size_t)dictionary->count == dictionary->capacity / 2 &&
        !grow_dictionary(dictionary, error))
        return -1;
    uint32_t hash = hash_dictionary_word(dictionary, word);
    struct tt_dictionary_slot *slot = probe_dictionary(dictionary, word, hash);
    if (!slot->ordinal) {
        size_t size = strlen(word) + 1;
        char *copy = tt_arena_allocate(&dictionary->arena, size, 1, error);
        if (!copy)
            return -1;
        dictionary->words[dictionary->count++] = memcpy(copy, word, size);
        *slot = (struct tt_dictionary_slot){hash, dictionary->count};
    }
    return slot->ordinal - 1;
}

void tt_dictionary_free(tt_dictionary *dictionary) {
    free(dictionary->slots);
    free((void *)dictionary->words);
    tt_arena_free(&dictionary->arena);
    *dictionary = (tt_dictionary){0};
}
