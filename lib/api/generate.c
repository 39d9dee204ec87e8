/* Writes text with a language model, a byte at a time. */
#include "api/window.h"
#include "base/random.h"
#include "base/scalar_math.h"
#include "data/text.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_GENERATED_BYTES = 500, SHORTEST_TEXT_WINDOW = 8 };

typedef struct {
    ttrain_generate_options options;
    ttrain_model *model;
    tt_arena arena;
    tt_text_form form;
    size_t classes;
    uint8_t choices[TT_BYTE_VALUES]; /* the training text's bytes, ascending */
    size_t choice_count;
    uint8_t *recent; /* [form.window]: the end of the text so far */
    size_t recent_count;
    tt_text_window window;
} generation_job;

static bool check_generate_options(ttrain_generate_options *options, tt_error *error) {
    if (!options->receive)
        return tt_require(NULL, "receive", error);
    if (options->length < 0 || options->top_k < 0 || !(options->temperature >= 0) ||
        isinf(options->temperature))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "\"length\", \"top_k\" and \"temperature\" must be finite and not negative");
    options->length = options->length ? options->length : DEFAULT_GENERATED_BYTES;
    return true;
}

static void remember_byte(generation_job *job, uint8_t byte) {
    if (job->recent_count == job->form.window)
        memmove(job->recent, job->recent + 1, --job->recent_count);
    job->recent[job->recent_count++] = byte;
}

static bool read_prompt(generation_job *job, const tt_byte_set *known, tt_error *error) {
    const char *given = job->options.prompt ? job->options.prompt : "";
    tt_bytes prompt = {(const uint8_t *)given, strlen(given)};
    if (!tt_text_clean(&prompt, NULL, &job->arena, error))
        return tt_fail_at(error, "the prompt");
    bool warned = false;
    for (size_t i = 0; i < prompt.size; i++) {
        uint8_t byte = prompt.data[i];
        if (byte >= job->form.limit)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "the prompt: position %zu: byte %d is beyond the %d ids of %s", i + 1,
                           byte, job->form.limit, job->model->path);
        if (!known->has[byte] && !warned)
            tt_model_warn(job->model,
                          "the prompt: position %zu: byte %d is not in the training text, so the "
                          "model has not learnt it",
                          i + 1, byte);
        warned |= !known->has[byte];
        remember_byte(job, byte);
    }
    if (prompt.size == 0)
        remember_byte(job, known->has[TT_TEXT_FILLER] ? TT_TEXT_FILLER : job->choices[0]);
    return true;
}

static bool prepare_generation(generation_job *job, tt_error *error) {
    const ttrain_model *model = job->model;
    if (!tt_fitted_to_text(model->fitted) || !model->has_weights)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s was not trained on a text file, so it cannot write text", model->path);
    const tt_signature *signature = &model->network->signature;
    tt_byte_set known;
    if (!tt_text_form_of(signature, &job->form, error) ||
        !tt_text_known_bytes(model->fitted, &known, error))
        return tt_fail_at(error, "%s", model->path);
    job->classes = (size_t)signature->target.limit;
    for (int byte = 0; byte < job->form.limit; byte++)
        if (known.has[byte])
            job->choices[job->choice_count++] = (uint8_t)byte;
    if (job->choice_count == 0)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: data.json: \"bytes\" has none that the model predicts", model->path);
    job->recent = tt_arena_allocate(&job->arena, job->form.window, 1, error);
    return job->recent && read_prompt(job, &known, error);
}

/* A text that is shorter than the model's window runs in a shorter one, if the layers allow. */
static bool fit_window_to_text(generation_job *job, tt_error *error) {
    if (job->window.length >= job->recent_count)
        return true;
    size_t length = SHORTEST_TEXT_WINDOW;
    while (length < job->recent_count)
        length *= 2;
    if (job->form.every_position && length < job->form.window) {
        bool compiled = tt_text_window_compile(&job->window, job->model, length, error);
        if (compiled && tt_value_elements(job->window.program->output) == length * job->classes)
            return true;
        if (!compiled && error->status != TTRAIN_ERROR_SPEC)
            return false;
    }
    return tt_text_window_compile(&job->window, job->model, job->form.window, error);
}

/* The text is placed as in training: at the window's start, or at its end if only that is scored.
 */
static const float *score_next_byte(const generation_job *job) {
    const tt_text_window *window = &job->window;
    size_t count = job->recent_count, first = job->form.every_position ? 0 : window->length - count;
    for (size_t i = 0; i < window->length; i++)
        window->ids[i] = i >= first && i - first < count ? job->recent[i - first] : TT_TEXT_FILLER;
    tt_plan_run(window->program->plan, TT_FORWARD);
    return window->scores + (job->form.every_position ? (count - 1) * job->classes : 0);
}

/* Best first, and the lower byte among equals. False if the scores give no distribution. */
static bool rank_bytes(const generation_job *job, const float *scores, uint8_t *ranked) {
    for (size_t i = 0; i < job->choice_count; i++) {
        uint8_t byte = job->choices[i];
        if (isnan(scores[byte]))
            return false;
        size_t at = i;
        for (; at > 0 && scores[ranked[at - 1]] < scores[byte]; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = byte;
    }
    return isfinite(scores[ranked[0]]);
}

static uint8_t draw_byte(const generation_job *job, const float *scores, const uint8_t *ranked,
                         int64_t position) {
    const ttrain_generate_options *options = &job->options;
    if (options->temperature == 0)
        return ranked[0];
    size_t count = job->choice_count;
    if (options->top_k && options->top_k < (int64_t)count)
        count = (size_t)options->top_k;
    double sums[TT_BYTE_VALUES] = {0}, total = 0;
    for (size_t i = 0; i < count; i++) {
        total += tt_exp(((double)scores[ranked[i]] - scores[ranked[0]]) / options->temperature);
        sums[i] = total;
    }
    uint64_t key = tt_random_bits(tt_random_name_key("generated text"), options->seed);
    double drawn = tt_random_uniform(key, (uint64_t)position) * total;
    size_t at = 0;
    while (at + 1 < count && sums[at] <= drawn)
        at++;
    return ranked[at];
}

static bool run_generation(generation_job *job, tt_error *error) {
    for (int64_t position = 0; position < job->options.length; position++) {
        if (!fit_window_to_text(job, error))
            return false;
        const float *scores = score_next_byte(job);
        uint8_t ranked[TT_BYTE_VALUES] = {0};
        if (!rank_bytes(job, scores, ranked))
            return tt_fail(error, TTRAIN_ERROR_DIVERGED, "%s: the model's output is not finite",
                           job->model->path);
        uint8_t byte = draw_byte(job, scores, ranked, position);
        if (!job->options.receive(byte, job->options.context))
            break;
        remember_byte(job, byte);
    }
    return true;
}

ttrain_status ttrain_generate(ttrain_model *model, const ttrain_generate_options *options,
                              ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    generation_job job = {.model = model};
    bool done = tt_require(model, "model", error) &&
                tt_copy_options(&job.options, sizeof job.options, options, error) &&
                check_generate_options(&job.options, error) && prepare_generation(&job, error) &&
                run_generation(&job, error);
    tt_text_window_free(&job.window);
    tt_arena_free(&job.arena);
    return tt_status_of(done, error);
}
