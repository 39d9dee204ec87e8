/* Continues a prompt with a language model, a token at a time. A job is begun, given a prompt of
 * one kind or another, run and ended. */
#ifndef TT_INFER_GENERATE_H
#define TT_INFER_GENERATE_H

#include "hub/text.h"
#include "infer/decoder.h"
#include "infer/sampler.h"

enum {
    TT_DEFAULT_GENERATED_BYTES = 500,
    TT_DEFAULT_GENERATED_IDS = 50,
    TT_DEFAULT_GENERATED_TEXT_TOKENS = 512
};

typedef struct {
    ttrain_model *model;
    ttrain_generate_options options; /* whose `length` the prompt settles */
    tt_decoder decoder;
    tt_sampler sampler;
    tt_key_cache own_cache;
    tt_arena scratch;

    /* What the prompt sets, beside the decoder's `text` and `filler`. */
    int32_t *ids; /* the prompt's, and then the new ones */
    size_t count;
    size_t context; /* the most ids; or 0 if a longer text is read from its end */
    bool writes_bytes;
    tt_byte_set known_bytes;     /* which may be drawn, if it does */
    tt_detokenizer *detokenizer; /* or else this writes the text, if there is any; owned */
    size_t prompt_bytes_to_come; /* of the detokenizer's next pieces */
    tt_hub_stop_tokens stops;    /* the model's own */

    tt_arena results; /* holds `ids` and `text`, and becomes the model's */
    ttrain_generation result;
    char *text;
    size_t text_capacity, text_sent; /* in bytes */
    bool was_refused;                /* by a callback, so none is called again */
} tt_generation_job;

/* The work of ttrain_generate. */
bool tt_generate(ttrain_model *model, const ttrain_generate_options *options, tt_error *error);

/* Resolves the model. End the job whatever this returns. */
bool tt_generation_begin(tt_generation_job *job, ttrain_model *model,
                         const ttrain_generate_options *options, tt_error *error);

/* Fails unless the model has that id. */
bool tt_generation_add_prompt_id(tt_generation_job *job, int32_t id, tt_error *error);

/* Fails unless the prompt leaves room in the context, and all of the text fits the memory limit. */
bool tt_generation_reserve(tt_generation_job *job, tt_error *error);

bool tt_generation_run(tt_generation_job *job, tt_error *error);
void tt_generation_end(tt_generation_job *job);

/* prompt.c: each kind of prompt. */

bool tt_prompt_with_bytes(tt_generation_job *job, tt_error *error);
bool tt_prompt_with_ids(tt_generation_job *job, tt_error *error);
bool tt_prompt_with_text(tt_generation_job *job, tt_error *error);

/* Readies the job for a published model's text, and gives it no ids yet. */
bool tt_prepare_for_tokenizer(tt_generation_job *job, bool chat, tt_error *error);

/* published.c: what a published model's files give to text. */

/* Fails, naming what needs it, for a model that has none. */
const tt_tokenizer *tt_model_tokenizer(ttrain_model *model, const char *need, tt_error *error);

/* Appends the ids of ttrain_encode_text. */
bool tt_encode_text(const tt_tokenizer *tokenizer, const char *text, size_t size, bool special,
                    tt_token_list *tokens, tt_error *error);

/* The work of ttrain_suggest_sampling. */
bool tt_suggest_sampling(ttrain_model *model, ttrain_generate_options *options, tt_error *error);

/* chat.c: the work of ttrain_chat. */
bool tt_answer_chat(ttrain_model *model, const ttrain_message *messages, size_t count,
                    const ttrain_generate_options *options, tt_error *error);

#endif
