/* Shares out the memory in which a run keeps what its frozen front gives. */
#include "train/run.h"

#include "base/machine.h"

#include <math.h>

static const double FRONT_MEBIBYTE = 1024.0 * 1024.0;

/* Of the machine's memory, and of what a limit leaves, since the process is not measured exactly.
 */
static const double FRONT_MACHINE_SHARE = 1.0 / 16, FRONT_SPARE_SHARE = 7.0 / 8;

static double choose_front_room(const tt_run *run) {
    double machine = fmin(tt_machine_bytes(false), (double)SIZE_MAX);
    double asked = run->instance->spec->train.front_cache * FRONT_MEBIBYTE;
    double most = fmin(FRONT_SPARE_SHARE * run->spare_bytes, machine / 2);
    if (!isnan(asked))
        return fmin(asked, most);
    return isfinite(run->spare_bytes) ? most : FRONT_MACHINE_SHARE * machine;
}

/* The probe's rows are read at the start and at each save, which counts for much in a short run. */
static bool probe_is_large_share(const tt_run *run, int64_t steps_left) {
    double step_rows =
        (double)run->training.batch_size * (double)run->instance->spec->train.accumulate;
    return 16 * (double)run->probe.subset.count >= (double)steps_left * step_rows;
}

bool tt_run_cache_fronts(tt_run *run, tt_error *error) {
    int64_t steps_left = run->record.total_steps - run->record.step;
    int64_t epochs_left = (steps_left + run->steps_per_epoch - 1) / run->steps_per_epoch;
    tt_front_cache_request request = {.session = &run->model->session,
                                      .training = run->training.whole,
                                      .passes = epochs_left + probe_is_large_share(run, steps_left),
                                      .shuffles = run->instance->spec->train.shuffle,
                                      .room = choose_front_room(run)};
    if (!tt_front_cache_attach(&run->training_fronts, &run->training, &request, error))
        return false;
    run->probe.fronts = run->training.fronts;
    request.passes = epochs_left;
    request.shuffles = false;
    request.room -= run->training_fronts.bytes;
    return !run->validation.whole ||
           tt_front_cache_attach(&run->validation_fronts, &run->validation, &request, error);
}

static void announce_front_cache(const tt_run *run, const tt_front_cache *cache, const char *rows) {
    if (cache->kept_share > 0)
        tt_inform(&run->model->session,
                  "keeping what the frozen layers give for %.0f%% of the %s rows, in %.0f MiB, "
                  "which changes no result",
                  fmax(floor(100 * cache->kept_share), 1), rows,
                  ceil(cache->bytes / FRONT_MEBIBYTE));
}

void tt_run_announce_fronts(const tt_run *run) {
    if (run->training_fronts.is_barred_by_dropout)
        tt_inform(&run->model->session,
                  "the frozen layers have dropout, so they run for each training row in every "
                  "epoch; without it they would run once");
    announce_front_cache(run, &run->training_fronts, "training");
    announce_front_cache(run, &run->validation_fronts, "validation");
}
