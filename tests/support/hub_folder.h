/* Tiny published models with random weights, as transformers would save them. Any failure here
 * fails the test. */
#ifndef TESTS_SUPPORT_HUB_FOLDER_H
#define TESTS_SUPPORT_HUB_FOLDER_H

#include <stdbool.h>
#include <stdint.h>

/* Each has two layers, a context of HUB_CONTEXT tokens and a vocabulary of HUB_VOCAB. */
enum { HUB_WIDTH = 16, HUB_CONTEXT = 256, HUB_VOCAB = 272 };

/* A decoder's tokenizer is byte-level BPE. Ids below 256 are the bytes, and these follow. Its chat
 * template is ChatML: "<|im_start|>ROLE\nTEXT<|im_end|>\n". */
enum { HUB_END_OF_TEXT = 256, HUB_IM_START, HUB_IM_END, HUB_FIRST_MERGED /* "th", "the", "in" */ };

/* BERT's is a WordPiece that lowers the case. It has every printable ASCII character, and each
 * letter and digit after "##". */
enum { HUB_PAD, HUB_UNK, HUB_CLS, HUB_SEP, HUB_MASK };

typedef struct {
    /* "llama" (the default), "qwen2", "qwen3", "gemma3_text", "gpt2" or "bert" */
    const char *family;
    const char *config; /* members that add to config.json's or replace them: "\"n_layer\": 3" */
    uint64_t seed;
    bool is_bfloat16, is_sharded;
    bool is_untied; /* a decoder has an lm_head of its own */
} hub_model;

/* Makes the folder, whose parent must exist. The weights take no notice of `model.config`. */
void write_hub_folder(const char *path, hub_model model);

#endif
