#include "session/init.h"

#include "session/call.h"
#include "session/divergence.h"
#include "weights/adapter_settings.h"
#include "weights/peft_names.h"

#include <string.h>

static bool copy_init_text(const char *text, const char **copy, tt_arena *arena, tt_error *error) {
    *copy = text ? tt_arena_print(arena, error, "%s", text) : NULL;
    return !text || *copy;
}

bool tt_init_take_options(tt_init *init, const ttrain_model_options *options, tt_arena *arena,
                          tt_error *error) {
    const char **globs = tt_arena_allocate(arena, options->reinit_count + 1, sizeof *globs, error);
    if (!globs || (options->reinit_count && !tt_require(options->reinit, "reinit", error)))
        return false;
    for (size_t i = 0; i < options->reinit_count; i++)
        if (!tt_require(options->reinit[i], "reinit", error) ||
            !copy_init_text(options->reinit[i], &globs[i], arena, error))
            return false;
    if (options->init_prefix && !options->init)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "a prefix (%s) needs starting weights (%s)",
                       tt_setting_name("init_prefix"), tt_setting_name("init"));
    *init = (tt_init){.rules.reinit = {globs, options->reinit_count},
                      .last_weights = options->last_weights,
                      .report = options->report_init};
    return copy_init_text(options->init, &init->path, arena, error) &&
           copy_init_text(options->base, &init->base.moved_to, arena, error) &&
           copy_init_text(options->init_prefix, &init->rules.prefix, arena, error);
}

bool tt_init_open(tt_init *init, tt_error *error) {
    if (init->published && !tt_hub_tensors(init->published, error))
        return false;
    if (init->is_open || !init->path)
        return true;
    bool last = init->last_weights;
    init->is_open =
        init->bytes.data
            ? tt_weights_file_view(&init->file, init->bytes, init->path, last, init->base, error)
            : tt_weights_file_open(&init->file, init->path, last, init->base, error);
    if (init->is_open && !tt_peft_use_stored_names(&init->file, init->base.open, error))
        tt_init_close(init);
    return init->is_open;
}

void tt_init_close(tt_init *init) {
    tt_weights_file_close(&init->file);
    init->is_open = false;
}

/* Briefly, since there may be hundreds. */
static void say_tensor_names(const tt_init *init, const tt_session *session, bool is_warning,
                             const char *what, ttrain_names list) {
    enum { LISTED = 4 };
    tt_error names = {0};
    for (size_t i = 0; i < TT_MIN(list.count, LISTED); i++)
        tt_error_append(&names, "%s%s", i ? ", " : "", list.names[i]);
    if (list.count > LISTED)
        tt_error_append(&names, " and %zu more", list.count - LISTED);
    if (list.count)
        tt_say(session, is_warning, "%s: %s: %s", init->path, what, names.message);
}

static void say_what_was_loaded(const tt_init *init, const tt_instance *instance,
                                const ttrain_init_report *report) {
    tt_error line = {0};
    if (init->published)
        tt_error_append(&line, "loaded %zu tensors on top of the published weights",
                        report->loaded.count);
    else
        tt_error_append(&line, "loaded %zu of the model's %zu tensors", report->loaded.count,
                        report->loaded.count + report->fresh.count + report->missing.count);
    if (*report->file_prefix)
        tt_error_append(&line, ", without the file's prefix \"%s\"", report->file_prefix);
    if (*report->model_prefix)
        tt_error_append(&line, ", under the model's prefix \"%s\"", report->model_prefix);
    if (report->ignored.count)
        tt_error_append(&line, "; ignored %zu of the file's that it does not need",
                        report->ignored.count);
    tt_inform(instance->session, "%s: %s", report->path, line.message);
    say_tensor_names(init, instance->session, false, "starting afresh", report->fresh);
    if (!init->published || !init->file.is_peft)
        say_tensor_names(init, instance->session, !init->file.is_peft,
                         instance->has_weights ? "not in the file, so left as they were"
                                               : "not in the file, so left at their initial values",
                         report->missing);
    say_tensor_names(init, instance->session, true, "not in the model, so skipped",
                     report->skipped);
}

static bool loads_adapter_factors(const tt_init *init, const tt_instance *instance) {
    const tt_store *store = &instance->network->store;
    for (size_t i = 0; i < store->count; i++)
        if (tt_state_is_factor(store->states[i]) &&
            !tt_is_reinitialized(&init->rules, store->states[i]))
            return true;
    return false;
}

static bool check_starting_adapters(const tt_init *init, const tt_instance *instance,
                                    tt_error *error) {
    const tt_lora_settings *lora = &instance->spec->lora;
    if (!tt_weights_hold_factors(&init->file))
        return true;
    if (!lora->match.count)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: it holds LoRA adapters, and the model has none; name their layers with "
                       "lora.match%s, or start from merged weights, which export writes",
                       init->path, tt_setting_aside("lora.match"));
    return !loads_adapter_factors(init, instance) ||
           tt_adapter_settings_check(&init->file, lora, error);
}

static bool check_starting_values(const tt_instance *instance, tt_error *error) {
    const tt_state *nonfinite =
        tt_first_nonfinite_state(&instance->network->store, TT_SELECT_WEIGHTS);
    return !nonfinite ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s holds NaN, infinity or a number too large for float32", nonfinite->name);
}

static void complete_init_rules(tt_init *init, const tt_instance *instance, bool trains) {
    tt_weights_rules *rules = &init->rules;
    const tt_train_settings *train = &instance->spec->train;
    rules->starts_run = trains;
    rules->takes_steps =
        trains && !instance->session->takes_no_steps && train->steps && train->epochs;
    rules->peft_base = init->file.is_peft ? instance->spec : NULL;
    /* The file's names have lost this part of a prefix already. */
    size_t length = strlen(TT_PEFT_PREFIX);
    if (rules->peft_base && rules->prefix && strncmp(rules->prefix, TT_PEFT_PREFIX, length) == 0)
        rules->prefix += length + (rules->prefix[length] == '.');
}

static bool load_published_weights(const tt_init *init, tt_instance *instance, tt_error *error) {
    tt_weights_file base;
    if (!tt_weights_file_of_base(&base, init->published, error))
        return false;
    tt_weights_rules rules = *instance->base_rules;
    rules.starts_run = init->rules.starts_run;
    rules.takes_steps = init->rules.takes_steps;
    if (init->path)
        rules.replaced_by = &init->file.tensors;
    else
        rules.reinit = init->rules.reinit;
    tt_arena arena = {0};
    ttrain_init_report report;
    bool loaded = (tt_weights_import(&base.tensors, &rules, &instance->network->store, &arena,
                                     &report, error) &&
                   check_starting_values(instance, error)) ||
                  tt_fail_at(error, "%s", base.path);
    report.path = base.path;
    if (loaded && init->report && !init->path)
        init->report(&report, instance->session->context);
    instance->has_weights |= loaded;
    tt_arena_free(&arena);
    tt_weights_file_close(&base);
    return loaded;
}

static bool load_starting_file(const tt_init *init, tt_instance *instance, tt_error *error) {
    tt_arena arena = {0};
    ttrain_init_report report;
    bool loaded = tt_weights_import(&init->file.tensors, &init->rules, &instance->network->store,
                                    &arena, &report, error) &&
                  check_starting_values(instance, error) &&
                  (!init->file.checkpoint || !tt_instance_tracks_tuned(instance) ||
                   tt_adapter_mark_tuned(init->file.checkpoint, &instance->network->store, error));
    if (loaded) {
        report.path = init->path;
        say_what_was_loaded(init, instance, &report);
        if (init->report)
            init->report(&report, instance->session->context);
    }
    tt_arena_free(&arena);
    return loaded || tt_fail_at(error, "%s", init->path);
}

bool tt_init_load(tt_init *init, tt_instance *instance, bool trains, tt_error *error) {
    if (!tt_init_open(init, error) || !check_starting_adapters(init, instance, error))
        return false;
    complete_init_rules(init, instance, trains);
    if ((init->published && !load_published_weights(init, instance, error)) ||
        (init->path && !load_starting_file(init, instance, error)))
        return false;
    instance->has_weights = true;
    instance->needs_init = false;
    tt_init_close(init);
    return true;
}
