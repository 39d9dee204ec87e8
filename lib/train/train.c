/* Sets a run up on a candidate instance, commits that, and trains it. */
#include "train/run.h"

#include "base/clock.h"
#include "base/size.h"
#include "compute/quantized.h"
#include "infer/forward.h"
#include "session/head.h"
#include "session/sizes.h"
#include "train/own_loop.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Those of `out` if the run goes on from there, or else of the model and its starting weights. */
static bool recall_trained_rows(const tt_run *run, tt_trained_rows *rows, tt_error *error) {
    if (run->resumed) {
        bool read = tt_trained_rows_read(rows, run->resumed, error);
        rows->keyless.resumes = rows->keyless.rows > 0;
        return read;
    }
    tt_trained_rows *own = &run->model->instance->trained_rows;
    tt_checkpoint *init = run->model->init.file.checkpoint;
    rows->keyless = own->keyless;
    return tt_row_set_read(&rows->keys, tt_row_set_bytes(&own->keys), error) &&
           (!init || tt_trained_rows_read(rows, init, error));
}

/* Where all rows have been trained on, the run goes on and gives no figure, so that a job that is
 * repeated unattended does not stop for want of new rows. */
static bool check_rows_are_held_out(const tt_run *run, bool any_were_trained, tt_error *error) {
    const tt_dataset *dataset = run->data->dataset;
    return run->options.validation_share == 0 || dataset->held_out.count || any_were_trained ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: it has too few different rows to hold out a share of %g; give %s other "
                   "data, or leave it out",
                   dataset->path, run->options.validation_share, tt_setting_name("validation"));
}

/* Resolves the candidate with the training data's sizes, and binds that data to it. */
static bool bind_training_data(tt_run *run, const tt_data_use *use, tt_error *error) {
    tt_instance *instance = run->instance;
    return tt_head_fit(instance, run->data, use, error) &&
           tt_load_data(instance, run->data, use, error) &&
           (!run->extends || tt_grow_vars_to_data(instance->document, run->data->dataset,
                                                  instance->session, error)) &&
           tt_instance_resolve(instance, run->resizes ? run->data : NULL, error) &&
           tt_bind_data(instance, run->data, use, error);
}

static bool bind_run_data(tt_run *run, tt_error *error) {
    const tt_init *init = &run->model->init;
    ttrain_data *validation = run->options.validation;
    tt_trained_rows trained = {0};
    tt_data_use use = {TT_TRAIN,
                       .fitted_file = run->resumed ? run->options.out : tt_init_fitted_file(init),
                       .share = run->options.validation_share,
                       .validated_elsewhere = validation != NULL,
                       .extends = run->extends,
                       .trained = &trained};
    bool inherits = init->file.checkpoint && run->instance->fitted;
    bool bound = recall_trained_rows(run, &trained, error) && bind_training_data(run, &use, error);
    bool any_were_trained = trained.keys.count || trained.keyless.rows;
    tt_row_set_free(&trained.keys);
    if (!bound) {
        if (inherits && !run->resumed)
            tt_error_append(error,
                            "; the data is read as that of %s was, so for its weights alone, "
                            "export them as .safetensors",
                            init->path);
        return false;
    }
    if (!validation)
        return check_rows_are_held_out(run, any_were_trained, error);
    use = (tt_data_use){TT_EVALUATE, .fitted_file = tt_init_fitted_file(init), .validates = true};
    return tt_load_data(run->instance, validation, &use, error) &&
           tt_bind_data(run->instance, validation, &use, error);
}

/* The former instance's, and then those of `out` or the starting weights. */
static bool load_run_weights(tt_run *run, tt_error *error) {
    tt_instance *instance = run->instance;
    tt_store *store = &instance->network->store;
    store->may_grow = run->extends;
    if (run->extends && !tt_mark_growing_axes(instance->document, TT_GROWING_SIZES, store, error))
        return false;
    if (!tt_instance_take_weights(instance, run->model->instance, run->resumed != NULL, error))
        return false;
    if (run->resumed)
        return tt_run_resume_weights(run, error);
    return !instance->needs_init || tt_init_load(&run->model->init, instance, true, error);
}

/* If the longest packed rows call for recomputation, a second program takes the parts that are
 * short enough to do without. */
static bool plan_short_parts(tt_runner *runner, tt_instance *instance, tt_error *error) {
    const tt_program *whole = runner->whole;
    if (!whole->packed || !whole->recomputes || whole->joins_rows ||
        instance->session->memory_limit <= 0)
        return true;
    tt_program_request request = whole->request;
    if (!tt_budget_shorten_parts(&instance->programs.budget, &request, error))
        return false;
    if (!tt_request_packs(&request))
        return true;
    runner->rests[0] = tt_cache_get(&instance->programs, request, false, error);
    if (runner->rests[0])
        tt_inform(instance->session, "that is only for parts of a batch with over %zu tokens",
                  request.packed.part_positions);
    return runner->rests[0] != NULL;
}

static bool compile_run(tt_run *run, tt_error *error) {
    tt_instance *instance = run->instance;
    ttrain_data *validation = run->options.validation;
    if (run->data->dataset->held_out.count) {
        validation = run->data;
        run->validation.subset = run->data->dataset->held_out;
    }
    /* How a batch is split decides the rounding, so only a new segment may choose afresh. */
    const tt_record *stored = &run->stored;
    if (run->resumed && !(run->options.extend && stored->step == stored->total_steps))
        run->training.part_size = stored->part_rows ? (size_t)stored->part_rows : SIZE_MAX;
    if (!tt_runner_compile(&run->training, instance, run->data, TT_TRAIN, error) ||
        !plan_short_parts(&run->training, instance, error))
        return false;
    if (validation &&
        (!tt_runner_compile(&run->validation, instance, validation, TT_EVALUATE, error) ||
         !tt_score_create(&run->score, instance->spec, instance->document, instance->fitted,
                          run->validation.whole, &run->score_arena, error)))
        return false;
    run->record.part_rows =
        run->training.whole->request.is_part ? (int64_t)run->training.part_size : 0;
    size_t rows = run->training.subset.count;
    run->record.training_rows = (int64_t)rows;
    run->steps_per_epoch =
        (int64_t)tt_divide_up(run->training.batch_count, (size_t)instance->spec->train.accumulate);
    run->spare_bytes =
        tt_budget_spare_bytes(&instance->programs.budget, TT_TRAIN,
                              tt_runners_arena_bytes(&run->training, &run->validation));
    run->order = tt_allocate_aligned(rows * sizeof *run->order, error);
    return run->order && tt_runners_bind(instance, &run->training, &run->validation, error) &&
           tt_history_create(&run->history, error) && tt_run_prepare_best(run, error) &&
           tt_run_prepare_probe(run, error);
}

static bool set_totals(tt_run *run, tt_error *error) {
    const tt_train_settings *settings = &run->instance->spec->train;
    int64_t epochs = settings->epochs == TT_UNSET ? 1 : settings->epochs;
    epochs =
        TT_MAX(epochs, (settings->min_steps + run->steps_per_epoch - 1) / run->steps_per_epoch);
    if (epochs > TT_JSON_MAX_INTEGER / run->steps_per_epoch)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: train.epochs: more steps than can be counted",
                       run->model->session.path);
    int64_t steps = settings->steps == TT_UNSET ? epochs * run->steps_per_epoch : settings->steps;
    if (run->model->session.takes_no_steps)
        steps = 0;
    else if (!steps)
        tt_warn(&run->model->session,
                "%s: its length is 0, so nothing trains; set train.epochs%s or train.steps%s",
                run->model->session.path, tt_setting_aside("train.epochs"),
                tt_setting_aside("train.steps"));
    run->record.total_steps = steps;
    run->record.total_epochs = (steps + run->steps_per_epoch - 1) / run->steps_per_epoch;
    return true;
}

static tt_data_identity identify_data(const ttrain_data *data) {
    if (!data)
        return (tt_data_identity){0};
    return (tt_data_identity){(int64_t)data->dataset->rows, tt_dataset_fingerprint(data->dataset)};
}

static void describe_run(tt_run *run) {
    tt_record *record = &run->record;
    record->data = identify_data(run->data);
    record->validation = identify_data(run->options.validation);
    record->validation_share = run->options.validation_share;
    record->range_count = run->instance->spec->input_count;
    for (int i = 0; i < record->range_count; i++)
        record->ranges[i] = run->data->dataset->ranges[i];
    /* All vector kernels round alike. */
    const tt_compute *compute = &run->model->session.compute;
    bool portable =
        compute->backend == &tt_backend_native && compute->kernels == &tt_kernels_portable;
    snprintf(record->arithmetic, sizeof record->arithmetic, "%s",
             portable ? "portable" : tt_compute_gemm_name(compute));
    size_t length = strlen(record->arithmetic);
    if (run->instance->spec->quantized_bits)
        snprintf(record->arithmetic + length, sizeof record->arithmetic - length, "+q%d",
                 TT_QUANTIZED_VERSION);
}

/* The weights are loaded before the programs are compiled, since the file decides how they are
 * stored, and so that only those which it lacks are given initial values. */
static bool prepare_run(tt_run *run, tt_error *error) {
    bool has_init = run->instance->needs_init, is_trained = tt_instance_is_trained(run->instance);
    if (!tt_run_inherit(run, error))
        return false;
    if (!bind_run_data(run, error))
        return run->resumed && tt_run_explain_refused_data(run, error);
    describe_run(run);
    if (!load_run_weights(run, error) || !compile_run(run, error) || !set_totals(run, error))
        return false;
    if (run->resumed)
        return tt_run_resume(run, error) && tt_run_cache_fronts(run, error) &&
               tt_run_measure_start_loss(run, true, error);
    run->record.segment.number = run->extends;
    return (has_init || tt_check_data_scale(run->instance, run->data, true, error)) &&
           tt_run_cache_fronts(run, error) && tt_run_measure_start_loss(run, is_trained, error);
}

/* The data's set has those of earlier runs too. */
static void take_trained_rows(tt_instance *instance, tt_dataset *dataset) {
    tt_row_set_free(&instance->trained_rows.keys);
    instance->trained_rows = (tt_trained_rows){dataset->trained, dataset->keyless};
    instance->trained_rows.keyless.resumes = false;
    if (dataset->trained.count)
        instance->trained_rows.keyless = (tt_legacy_run){0};
    dataset->trained = (tt_row_set){0};
}

static void announce_trainable(const tt_instance *instance) {
    size_t all = tt_network_parameter_count(instance->network);
    size_t trainable = tt_network_trainable_count(instance->network);
    if (trainable < all)
        tt_inform(instance->session, "training %zu of %zu parameters (%.3g%%)", trainable, all,
                  100 * (double)trainable / (double)all);
}

/* Frees what the model's instance holds for earlier training, before the run allocates its own. */
static void release_training_memory(ttrain_model *model) {
    tt_instance *instance = model->instance;
    tt_drop_pending_pass(&model->loop, "ttrain_train was called since the last one");
    tt_cache_clear(&instance->programs);
    tt_batch_input_free(model->loop.input);
    model->loop.input = NULL;
    for (size_t i = 0; instance->network && i < instance->network->store.count; i++)
        if (tt_state_serves_training(instance->network->store.states[i]))
            tt_state_release(instance->network->store.states[i]);
}

/* Builds the run on a candidate, and makes that the model's instance. A run that is refused leaves
 * the model its sizes. But a resume reads frozen weights in place, and under a memory limit all
 * weights, so one that is refused after that leaves the model those of `out`. */
static bool start_run(tt_run *run, tt_error *error) {
    ttrain_model *model = run->model;
    release_training_memory(model);
    if (!tt_model_take_form(model, TT_FORM_TRAINS, error))
        return false;
    run->instance = tt_instance_copy(model->instance, error);
    if (!run->instance)
        return false;
    bool prepared = prepare_run(run, error) && tt_run_check_disk_space(run, error);
    tt_checkpoint_close(run->resumed);
    run->resumed = NULL;
    cJSON_Delete(run->stored_document);
    if (!tt_model_commit(model, run->instance, prepared))
        return false;
    run->instance->network->store.may_grow = false;
    run->instance->needs_init = false;
    tt_init_close(&model->init);
    tt_loop_end(model);
    model->loop.why_not_pending = "none has run since ttrain_train";
    if (run->resizes)
        model->parameters = NULL;
    return true;
}

static bool complete_run(tt_run *run, tt_error *error) {
    if (!tt_refuse_visible_targets(run->instance, run->data, true, error))
        return false;
    run->instance->has_weights = true;
    take_trained_rows(run->instance, run->data->dataset);
    run->instance->record = run->record;
    if (run->options.validation &&
        !tt_check_data_scale(run->instance, run->options.validation, false, error))
        return false;
    if (run->options.validation_share > 0 && !run->validation.whole)
        tt_warn(&run->model->session,
                "%s: the weights have been trained on these rows, so none is held out and "
                "there is no validation; give %s other data",
                run->data->dataset->path, tt_setting_name("validation"));
    announce_trainable(run->instance);
    tt_run_announce_fronts(run);
    cpu_set_t callers_cores = tt_pool_join(run->model->session.compute.pool);
    bool trained = tt_run_loop(run, error);
    run->instance->has_diverged &= !trained;
    /* A cancellation that came too late to stop this run was not meant for the next. */
    atomic_store(&run->model->cancelled, false);
    tt_run_on_cores(&callers_cores);
    run->instance->record = run->record;
    return trained;
}

bool tt_train(ttrain_model *model, ttrain_data *data, const ttrain_train_options *options,
              tt_error *error) {
    tt_run run = {.model = model, .data = data, .options = *options, .start_time = tt_seconds()};
    bool started =
        tt_battery_check(options, error) && tt_run_claim_out(&run, error) && start_run(&run, error);
    bool trained = started && complete_run(&run, error);
    if (started) /* the next run compiles its own programs */
        tt_cache_clear(&model->instance->programs);
    tt_claim_release(&run.claim);
    tt_runner_free(&run.training);
    tt_runner_free(&run.validation);
    tt_front_cache_free(&run.training_fronts);
    tt_front_cache_free(&run.validation_fronts);
    tt_arena_free(&run.score_arena);
    tt_history_free(&run.history);
    tt_store_free(&run.best);
    tt_subset_free(&run.probe.subset);
    free(run.order);
    return trained;
}
