#include "infer/generate.h"

#include "base/utf8.h"

#include <string.h>

bool tt_generation_begin(tt_generation_job *job, ttrain_model *model,
                         const ttrain_generate_options *options, tt_error *error) {
    *job = (tt_generation_job){.model = model, .options = *options};
    if (!tt_instance_is_trained(model->instance))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s was not trained on a text file, and was given no weights",
                       model->session.path);
    if (!tt_model_resolve(model, error) || !tt_hub_folder_check(model->session.base, error))
        return false;
    job->decoder = (tt_decoder){.instance = model->instance,
                                .cache = &job->own_cache,
                                .should_stop = options->should_stop,
                                .context = options->context};
    return true;
}

void tt_generation_end(tt_generation_job *job) {
    if (job->decoder.instance)
        tt_decoder_end(&job->decoder);
    tt_key_cache_free(&job->own_cache);
    tt_detokenizer_free(job->detokenizer);
    tt_arena_free(&job->scratch);
    tt_arena_free(&job->results);
}

static bool append_generated_id(tt_generation_job *job, int32_t id, tt_error *error) {
    job->ids = tt_arena_grow(&job->results, job->ids, job->count, sizeof id, error);
    if (job->ids)
        job->ids[job->count++] = id;
    return job->ids != NULL;
}

bool tt_generation_add_prompt_id(tt_generation_job *job, int32_t id, tt_error *error) {
    if (id < 0 || id >= job->decoder.text.limit)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "the prompt: position %zu: %d is not among the %d ids of %s", job->count + 1,
                       (int)id, job->decoder.text.limit, job->model->session.path);
    return append_generated_id(job, id, error);
}

bool tt_generation_reserve(tt_generation_job *job, tt_error *error) {
    if (job->context && job->count >= job->context)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "the prompt has %zu tokens, which leaves no room for more in the context of "
                       "%s, which holds %zu",
                       job->count, job->model->session.path, job->context);
    if (!job->sampler.options) {
        job->sampler = (tt_sampler){.options = &job->options,
                                    .limit = job->decoder.text.limit,
                                    .allowed = job->writes_bytes ? job->known_bytes.has : NULL};
        if (!tt_sampler_create(&job->sampler, &job->scratch, error))
            return false;
    }
    double longest = (double)job->count + (double)job->options.length - 1;
    return tt_decoder_reserve(&job->decoder,
                              (size_t)TT_MIN(longest, (double)job->decoder.text.window), error);
}

/* Whether more bytes could make a character of these, which end with a zero and make none yet. */
static bool starts_a_character(const char *text, size_t size) {
    uint8_t lead = (uint8_t)text[0];
    size_t tails = 0;
    while ((text[1 + tails] & 0xc0) == 0x80)
        tails++;
    return lead >= 0xc2 && lead <= 0xf4 && tails + 1 == size &&
           size < 2U + (lead >= 0xe0) + (lead >= 0xf0);
}

/* Sends a model's bytes to `receive_text`, a character at a time. */
static void send_whole_characters(tt_generation_job *job, bool is_last) {
    static const char replacement[] = "\xef\xbf\xbd";
    while (!job->was_refused && job->text_sent < job->result.text_size) {
        const char *next = job->text + job->text_sent;
        size_t length = *next ? tt_utf8_length(next) : 1;
        if (!length && !is_last && starts_a_character(next, job->result.text_size - job->text_sent))
            return;
        char character[5] = {0};
        size_t size = length ? length : sizeof replacement - 1;
        memcpy(character, length ? next : replacement, size);
        job->text_sent += TT_MAX(length, 1);
        job->was_refused = !job->options.receive_text(character, size, job->options.context);
    }
}

static bool append_generated_text(tt_generation_job *job, tt_bytes piece, tt_error *error) {
    size_t *size = &job->result.text_size;
    if (*size + piece.size >= job->text_capacity) {
        job->text_capacity = 2 * (*size + piece.size) + 1;
        char *text = tt_arena_allocate(&job->results, job->text_capacity, 1, error);
        if (!text)
            return false;
        if (*size)
            memcpy(text, job->text, *size);
        job->text = text;
    }
    memcpy(job->text + *size, piece.data, piece.size);
    *size += piece.size;
    return true;
}

/* Adds a piece to the text, and hands it to the callbacks. */
static bool write_generated_text(tt_generation_job *job, tt_bytes piece, tt_error *error) {
    const ttrain_generate_options *options = &job->options;
    if (!piece.size)
        return true;
    if (!append_generated_text(job, piece, error))
        return false;
    for (size_t i = 0; options->receive && !job->was_refused && i < piece.size; i++)
        job->was_refused = !options->receive(piece.data[i], options->context);
    if (options->receive_text && job->writes_bytes)
        send_whole_characters(job, false);
    else if (options->receive_text && !job->was_refused)
        job->was_refused =
            !options->receive_text((const char *)piece.data, piece.size, options->context);
    return true;
}

/* The detokenizer may have held back the prompt's last characters, which are no new text. */
static bool write_detokenized(tt_generation_job *job, tt_bytes piece, tt_error *error) {
    size_t old = TT_MIN(job->prompt_bytes_to_come, piece.size);
    job->prompt_bytes_to_come -= old;
    while (old < piece.size && (piece.data[old] & 0xc0) == 0x80)
        old++;
    return old == piece.size ||
           write_generated_text(job, (tt_bytes){piece.data + old, piece.size - old}, error);
}

static bool write_generated_token(tt_generation_job *job, int32_t id, tt_error *error) {
    if (job->writes_bytes)
        return write_generated_text(job, (tt_bytes){&(uint8_t){(uint8_t)id}, 1}, error);
    tt_bytes piece;
    return !job->detokenizer || (tt_detokenizer_push(job->detokenizer, id, &piece, error) &&
                                 write_detokenized(job, piece, error));
}

static bool write_held_text(tt_generation_job *job, tt_error *error) {
    if (job->writes_bytes && job->options.receive_text)
        send_whole_characters(job, true);
    tt_bytes piece;
    return !job->detokenizer || (tt_detokenizer_finish(job->detokenizer, &piece, error) &&
                                 write_detokenized(job, piece, error));
}

static bool is_stop_token(const tt_generation_job *job, int32_t id) {
    bool stops = false;
    for (size_t i = 0; i < job->stops.count; i++)
        stops |= job->stops.ids[i] == id;
    for (size_t i = 0; i < job->options.stop_token_count; i++)
        stops |= job->options.stop_tokens[i] == id;
    return stops;
}

/* Adds one token. `*id` stays as it is if the caller has asked to stop. */
static bool draw_next_token(tt_generation_job *job, int32_t *id, tt_error *error) {
    size_t read = TT_MIN(job->count, job->decoder.text.window);
    const float *scores;
    if (!tt_decoder_score(&job->decoder, job->ids + job->count - read, read, &scores, error))
        return false;
    if (!scores)
        return true;
    if ((*id = tt_sampler_draw(&job->sampler, scores, job->result.token_count++)) < 0)
        return tt_fail(error, TTRAIN_ERROR_DIVERGED, "%s: the model's output is not finite",
                       job->model->session.path);
    job->sampler.seen[*id] = true;
    if (job->options.receive_token && !job->writes_bytes)
        job->was_refused = !job->options.receive_token(*id, job->options.context);
    return append_generated_id(job, *id, error);
}

static bool draw_until_ending(tt_generation_job *job, tt_error *error) {
    ttrain_generation *result = &job->result;
    for (;;) {
        int32_t id = -1;
        if (!draw_next_token(job, &id, error))
            return false;
        bool stops = id >= 0 && is_stop_token(job, id);
        if (id >= 0 && !stops && !write_generated_token(job, id, error))
            return false;
        if (stops)
            result->ending = TTRAIN_TEXT_STOP_TOKEN;
        else if (id < 0 || job->was_refused)
            result->ending = TTRAIN_TEXT_CANCELLED;
        else if ((uint64_t)result->token_count == (uint64_t)job->options.length)
            result->ending = TTRAIN_TEXT_LENGTH;
        else if (job->count == job->context)
            result->ending = TTRAIN_TEXT_CONTEXT;
        else
            continue;
        return true;
    }
}

/* The former result goes only now, since the caller may have given a part of it as the prompt. */
static bool hand_over_generation(tt_generation_job *job, tt_error *error) {
    ttrain_generation *result = tt_arena_allocate(&job->results, 1, sizeof *result, error);
    if (!result)
        return false;
    *result = job->result;
    result->text = job->text ? job->text : "";
    result->prompt_tokens = job->ids;
    result->tokens = job->ids + result->prompt_token_count;
    tt_arena_free(&job->model->text);
    job->model->text = job->results;
    job->results = (tt_arena){0};
    if (job->options.result)
        *job->options.result = result;
    return true;
}

bool tt_generation_run(tt_generation_job *job, tt_error *error) {
    job->result.prompt_token_count = job->count;
    for (size_t i = 0; i < job->count; i++)
        job->sampler.seen[job->ids[i]] = true;
    bool done = draw_until_ending(job, error);
    /* Weights that were overwritten explain any other failure too. */
    return tt_hub_folder_check(job->model->session.base, error) && done &&
           write_held_text(job, error) && hand_over_generation(job, error);
}

bool tt_generate(ttrain_model *model, const ttrain_generate_options *options, tt_error *error) {
    tt_generation_job job;
    bool done = tt_generation_begin(&job, model, options, error) &&
                (options->token_count  ? tt_prompt_with_ids
                 : model->session.base ? tt_prompt_with_text
                                       : tt_prompt_with_bytes)(&job, error) &&
                tt_generation_reserve(&job, error) && tt_generation_run(&job, error);
    tt_generation_end(&job);
    return done;
}
