/* The weighted mean of runs of one model. One run is open at a time. */
#include "session/model.h"

#include "checkpoint/base.h"
#include "checkpoint/difference.h"
#include "spec/document.h"
#include "weights/mean.h"

#include <math.h>
#include <string.h>

/* What a checkpoint says beside its weights. It owns the trees. */
typedef struct {
    const char *path;
    tt_record record;
    cJSON *document;
    tt_fitted *fitted; /* or NULL */
    cJSON *meaning;    /* of those two, what gives the weights their meaning */
} averaged_run;

typedef struct {
    const ttrain_average_options *options;
    averaged_run first;  /* its record and counts grow into those of the result */
    tt_hub_folder *base; /* the first run's, or NULL */
    tt_tensor_mean mean;
    int exponent; /* of the greatest given weight: dividing by its power keeps the sums in range */
} average_job;

static void free_averaged_run(averaged_run *run) {
    cJSON_Delete(run->document);
    tt_fitted_free(run->fitted);
    cJSON_Delete(run->meaning);
}

/* ---- Whether runs agree ---- */

/* Removes the settings that say only how to train, or where a file keeps its columns. */
static void strip_spec_to_model(cJSON *document) {
    static const char *const free_keys[][2] = {
        {NULL, "name"},         {NULL, "optimizer"},    {NULL, "schedule"},
        {NULL, "train"},        {"loss", "weight"},     {"loss", "label_smoothing"},
        {"loss", "pos_weight"}, {"loss", "reduction"},  {"data", "item"},
        {"data", "user"},       {"data", "time"},       {"data", "exclude_seen"},
        {"data", "stride"},     {"data", "decimal"},    {"data", "recording"},
        {"data", "encoding"},   {"data", "date_order"}, {"lora", "dropout"}};
    tt_remove_spec_keys(document, free_keys, TT_COUNT(free_keys));
    cJSON *vars = tt_json_get(document, "vars");
    for (cJSON *var = cJSON_IsObject(vars) ? vars->child : NULL, *next; var; var = next) {
        next = var->next;
        if (!tt_document_uses_var(document, var->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(vars, var));
    }
}

/* What was fitted comes first, since other labels also make other sizes in the spec. */
static bool describe_run_meaning(averaged_run *run, tt_error *error) {
    tt_spec *spec = tt_spec_read(run->document, run->path, error);
    cJSON *meaning = run->meaning = cJSON_CreateObject();
    bool described =
        spec &&
        tt_json_put(meaning, "data",
                    run->fitted ? tt_fitted_meaning(run->fitted, error) : cJSON_CreateObject(),
                    error) &&
        tt_json_put(meaning, "model", cJSON_Duplicate(run->document, true), error) &&
        tt_json_put(meaning, "the first input", cJSON_CreateString(spec->inputs[0].name), error);
    tt_spec_free(spec);
    if (!described)
        return false;
    strip_spec_to_model(tt_json_get(meaning, "model"));
    return true;
}

static bool check_runs_agree(const averaged_run *first, const averaged_run *run, tt_error *error) {
    tt_difference found;
    if (!tt_find_difference(first->meaning, run->meaning, &found))
        return true;
    tt_error_set(error, TTRAIN_ERROR_MISMATCH, "cannot average: %s", found.path);
    if (found.owner)
        tt_error_append(error, " (of \"%s\")", found.owner);
    tt_error_append(error, " is %s in %s, but %s in %s", tt_json_describe(found.first).text,
                    first->path, tt_json_describe(found.second).text, run->path);
    return false;
}

/* ---- Adding a run ---- */

static bool read_averaged_run(averaged_run *run, tt_checkpoint *checkpoint, tt_error *error) {
    if (!tt_record_read(&run->record, checkpoint, error))
        return false;
    if (tt_checkpoint_has(checkpoint, TT_MEMBER_DATA) &&
        !(run->fitted = tt_load_fitted(checkpoint, error)))
        return false;
    run->document = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error);
    return run->document && describe_run_meaning(run, error);
}

static int64_t add_row_counts(int64_t a, int64_t b) {
    return TT_MIN(a + b, TT_JSON_MAX_INTEGER);
}

/* The result stands for all the runs' data: their rows, and the ranges of their inputs. */
static void pool_run_data(averaged_run *pool, const averaged_run *run) {
    tt_record *record = &pool->record;
    record->data.rows = add_row_counts(record->data.rows, run->record.data.rows);
    record->training_rows = add_row_counts(record->training_rows, run->record.training_rows);
    for (int i = 0; i < run->record.range_count; i++) {
        tt_value_range range = run->record.ranges[i];
        if (i < record->range_count)
            range = (tt_value_range){fmin(range.low, record->ranges[i].low),
                                     fmax(range.high, record->ranges[i].high)};
        record->ranges[i] = range;
    }
    record->range_count = TT_MAX(record->range_count, run->record.range_count);
}

/* A log's counts are averaged, not added, since runs from one checkpoint may all have kept its own.
 * `share` is the run's part in the mean so far. */
static void pool_item_counts(averaged_run *pool, const averaged_run *run, double share) {
    if (!pool->fitted || !run->fitted)
        return;
    tt_number_list mean = pool->fitted->target.counts, counts = run->fitted->target.counts;
    for (size_t i = 0; i < TT_MIN(mean.count, counts.count); i++)
        mean.items[i] += share * (counts.items[i] - mean.items[i]);
}

static bool add_run_weights(average_job *job, tt_checkpoint *checkpoint, double weight,
                            tt_error *error) {
    const char *member = tt_checkpoint_weights_member(checkpoint, job->options->last_weights);
    tt_safetensors file = {0};
    bool added = tt_checkpoint_whole_tensors(checkpoint, member, &file, error) &&
                 (tt_tensor_mean_add(&job->mean, &file, weight, error) ||
                  tt_fail_at(error, "%s: %s", checkpoint->path, member)) &&
                 tt_hub_folder_check(checkpoint->base, error);
    tt_safetensors_free(&file);
    return added;
}

/* The result needs a base, or stands alone, as the first run does. */
static bool open_averaged_base(average_job *job, size_t index, tt_checkpoint *checkpoint,
                               tt_error *error) {
    if (index == 0)
        return tt_checkpoint_give_base(
            checkpoint, &(ttrain_model_options){.base = job->options->base}, &job->base, error);
    if (!tt_checkpoint_share_base(checkpoint, job->base, error))
        return tt_fail_at(error, "cannot average %s with %s", checkpoint->path, job->first.path);
    return tt_checkpoint_open_base(checkpoint, (tt_base_hint){.moved_to = job->options->base},
                                   error);
}

static bool weigh_run(const average_job *job, size_t index, const averaged_run *run, double *weight,
                      tt_error *error) {
    const double *given = job->options->weights;
    *weight = given ? ldexp(given[index], -job->exponent) : (double)run->record.training_rows;
    return given || *weight > 0 ||
           tt_fail(error, TTRAIN_ERROR_USAGE, "%s records no training rows to weigh it by; give %s",
                   run->path, tt_setting_name("weights"));
}

static bool add_run_to_average(average_job *job, size_t index, double *weight, tt_error *error) {
    averaged_run later = {0}, *run = index ? &later : &job->first;
    run->path = job->options->runs[index];
    tt_checkpoint *checkpoint = tt_checkpoint_open(run->path, error);
    bool added = checkpoint && read_averaged_run(run, checkpoint, error) &&
                 check_runs_agree(&job->first, run, error) &&
                 open_averaged_base(job, index, checkpoint, error) &&
                 weigh_run(job, index, run, weight, error) &&
                 add_run_weights(job, checkpoint, *weight, error);
    if (added && index)
        pool_run_data(&job->first, run);
    if (added && index && *weight > 0)
        pool_item_counts(&job->first, run, *weight / job->mean.weight);
    if (!added && index && error->status == TTRAIN_ERROR_MISMATCH)
        tt_error_append(error,
                        "; for runs that agree, start them all from one checkpoint: "
                        "ttrain train START.ttrain %s ...",
                        tt_setting_name("data"));
    free_averaged_run(&later);
    tt_checkpoint_close(checkpoint);
    return added;
}

/* ---- The whole ---- */

static bool check_given_weights(average_job *job, tt_error *error) {
    const ttrain_average_options *options = job->options;
    if (!options->weights)
        return true;
    double greatest = 0;
    for (size_t i = 0; i < options->run_count; i++) {
        if (!isfinite(options->weights[i]) || options->weights[i] < 0)
            return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: expected numbers from 0, found %g",
                           tt_setting_name("weights"), options->weights[i]);
        greatest = fmax(greatest, options->weights[i]);
    }
    if (greatest == 0)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: at least one must be above 0",
                       tt_setting_name("weights"));
    job->exponent = ilogb(greatest);
    return true;
}

/* The runs may have trained different tensors beside their adapters, and the result has only the
 * first one's spec. So it marks each that they changed, which takes a state that is frozen. */
static void mark_tuned_means(average_job *job) {
    bool has_adapters = cJSON_IsObject(tt_json_get(job->first.document, "lora"));
    for (size_t i = 0; has_adapters && i < job->mean.store.count; i++) {
        tt_state *state = job->mean.store.states[i];
        state->tuned |= job->mean.sums[i] && !strstr(state->name, ".lora_");
        state->frozen = true;
    }
}

/* It has taken no step of its own, and has no metrics, history or optimizer. */
static bool save_average(const average_job *job, tt_error *error) {
    const tt_record *pooled = &job->first.record;
    tt_record record = {.data.rows = pooled->data.rows,
                        .training_rows = pooled->training_rows,
                        .range_count = pooled->range_count};
    for (int i = 0; i < record.range_count; i++)
        record.ranges[i] = pooled->ranges[i];
    tt_checkpoint_parts parts = {
        job->first.document, job->first.fitted,
        &job->mean.store,    .record = &record,
        .base = job->base,   .stands_alone = job->base && tt_hub_folder_is_carried(job->base)};
    return tt_save_checkpoint(job->options->out, &parts, error);
}

static bool average_runs(average_job *job, double *shares, tt_error *error) {
    const ttrain_average_options *options = job->options;
    if (!check_given_weights(job, error) || !tt_check_checkpoint_name(options->out, error) ||
        !tt_check_destination(options->out, options->replace, error))
        return false;
    for (size_t i = 0; i < options->run_count; i++)
        if (!add_run_to_average(job, i, &shares[i], error))
            return false;
    for (size_t i = 0; i < options->run_count; i++)
        shares[i] /= job->mean.weight;
    mark_tuned_means(job);
    return tt_tensor_mean_finish(&job->mean, error) && save_average(job, error);
}

ttrain_status ttrain_average(const ttrain_average_options *options, double *shares,
                             ttrain_error *error) {
    average_job job = {.options = options};
    bool averaged = average_runs(&job, shares, error);
    free_averaged_run(&job.first);
    tt_tensor_mean_free(&job.mean);
    tt_hub_folder_close(job.base);
    return tt_status_of(averaged, error);
}
