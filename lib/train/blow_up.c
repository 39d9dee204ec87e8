/* Tells a loss that is blowing up while it is still finite, so that such weights never replace good
 * ones. One step's loss depends too much on its rows to show that. The *probe* is a fixed sample of
 * the training rows, with fixed dropout, whose loss changes only with the weights. */
#include "train/run.h"

#include "base/size.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

/* It ends after so many rows, or with the fewer that have as many targets, as texts do. */
enum { PROBE_TARGETS = 128, FEWEST_PROBE_ROWS = 8, FEWEST_PACKED_PROBE_ROWS = 3 };

/* A finished run's file is not replaced for less work than the first, and no save is put off for
 * longer than the second unless the loss has blown up. */
static const double LEAST_WORK_SECONDS = 5, LONGEST_DELAY_SECONDS = 300;

/* The probe costs what its positions do, so it leaves out a row that is far longer than the mean.
 */
static void drop_long_probe_rows(tt_runner *probe) {
    const tt_dataset *dataset = probe->data->dataset;
    size_t *rows = probe->subset.rows, count = probe->subset.count, kept = 0;
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += (double)dataset->reader->length(dataset, rows[i], 0) / (double)count;
    for (size_t i = 0; i < count; i++)
        if ((double)dataset->reader->length(dataset, rows[i], 0) <= 2 * mean)
            rows[kept++] = rows[i];
    probe->subset.count = kept;
    probe->batch_count = tt_divide_up(kept, probe->batch_size);
    probe->last_rows = kept - (probe->batch_count - 1) * probe->batch_size;
}

bool tt_run_prepare_probe(tt_run *run, tt_error *error) {
    const tt_runner *training = &run->training;
    tt_runner *probe = &run->probe;
    *probe = *training;
    size_t batches = tt_divide_up(PROBE_TARGETS, training->batch_size);
    if (batches < training->batch_count) {
        probe->batch_count = batches;
        probe->last_rows = training->batch_size;
        probe->subset.count = batches * training->batch_size;
    }
    size_t count = probe->subset.count;
    if (!(probe->subset.rows = calloc(count, sizeof *probe->subset.rows)))
        return tt_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        tt_subset_copy(&training->subset, (size_t)((uint64_t)i * training->subset.count / count), 1,
                       &probe->subset.rows[i]);
    if (training->whole->packed)
        drop_long_probe_rows(probe);
    return true;
}

/* Packed rows are long, so with those it may end within a batch. */
static bool has_probed_enough(const tt_runner *probe, double targets, size_t batch, size_t first) {
    size_t rows = batch * probe->batch_size + first;
    return targets >= PROBE_TARGETS &&
           (probe->whole->packed ? rows >= FEWEST_PACKED_PROBE_ROWS
                                 : first == 0 && rows >= FEWEST_PROBE_ROWS);
}

double tt_run_probe_loss(const tt_run *run, const tt_program **failing) {
    const tt_runner *probe = &run->probe;
    tt_mean losses = {0};
    for (size_t batch = 0; batch < probe->batch_count; batch++) {
        for (size_t first = 0; first < tt_runner_batch_rows(probe, batch);) {
            if (has_probed_enough(probe, losses.weight, batch, first))
                return tt_mean_value(&losses);
            const tt_program *program = tt_load_part_to_run(probe, NULL, batch, first);
            program->plan->step = (tt_step){.random_key = batch, .first_row = (int64_t)first};
            tt_plan_run(program->plan, TT_FORWARD);
            float loss = tt_program_scalar(program, program->loss);
            if (!isfinite(loss)) {
                *failing = tt_runner_load_part(probe, NULL, batch, first);
                return NAN;
            }
            tt_mean_add(&losses, loss, tt_program_scalar(program, program->loss_weight));
            first += program->rows;
        }
    }
    return tt_mean_value(&losses);
}

/* NaN if `reference` is. */
static double measure_rise(const tt_run *run, double loss, double reference) {
    const tt_update_common *options = run->instance->spec->optimizer.options;
    return options->maximize ? reference - loss : loss - reference;
}

static bool are_one_file(const char *first, const char *second) {
    struct stat a, b;
    return first && second && stat(first, &a) == 0 && stat(second, &b) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Of weights whose past is not known, it is taken to be at least 1, as a classifier's is. */
static double estimate_untrained_loss(const tt_run *run, double loss, bool is_trained) {
    if (run->stored.untrained_loss > 0)
        return run->stored.untrained_loss;
    if (run->history.steps.count) /* a run that 0.1.0 stored */
        return fmax(fabs(run->history.steps.means[0]), FLT_MIN);
    return fmax(fabs(loss), is_trained ? 1 : FLT_MIN);
}

/* Whether the run starts from the weights in `out`, and those are a result worth keeping. */
static bool starts_from_finished_out(const tt_run *run, double loss) {
    const char *out = run->options.out;
    if (!run->resumed)
        return are_one_file(out, run->model->session.path) ||
               are_one_file(out, run->model->init.path);
    bool begins_segment = !run->is_saved;
    return begins_segment || (run->stored.step == run->stored.total_steps &&
                              measure_rise(run, loss, run->record.start_loss) <= 0);
}

bool tt_run_measure_start_loss(tt_run *run, bool is_trained, tt_error *error) {
    tt_record *record = &run->record;
    run->good_loss = run->saved_loss = NAN;
    if (run->is_saved && (record->step == record->total_steps || tt_run_lost_patience(run)))
        return true;
    double loss = tt_run_probe_loss(run, &(const tt_program *){NULL});
    if (isnan(loss)) /* the step that hits the cause names it */
        return tt_runner_check_rows(&run->probe, error);
    if (record->untrained_loss == 0) {
        record->start_loss = loss;
        record->untrained_loss = estimate_untrained_loss(run, loss, is_trained);
    }
    run->out_is_finished = starts_from_finished_out(run, loss);
    if (run->out_is_finished || record->segment.step)
        run->good_loss = run->out_is_finished ? loss : record->start_loss;
    if (run->resumed)
        run->saved_loss = loss;
    return tt_runner_check_rows(&run->probe, error);
}

/* A loss near 0 may multiply by chance, so it must also go `share` of the way back to untrained. */
static bool is_much_worse(const tt_run *run, double loss, double reference, double share) {
    return measure_rise(run, loss, reference) >
           fmax(fabs(reference) / 2, share * run->record.untrained_loss);
}

/* An adaptive optimizer's first steps may overshoot far and still recover. This is how far, in
 * untrained losses: 100 at the tenth step of a segment, and 1 at the hundredth. */
static double allow_for_overshoot(const tt_run *run) {
    double hundreds = (double)(run->record.step - run->record.segment.step) / 100;
    return 1 / fmax(hundreds * hundreds, 1e-4);
}

/* The lesser of the factors by which the steps' losses grow from one third of the segment to the
 * next. */
static double measure_growth(const tt_run *run) {
    const tt_step_losses *steps = &run->history.steps;
    int64_t first = (run->record.segment.step + steps->every - 1) / steps->every;
    int64_t length = ((int64_t)tt_step_losses_length(steps) - first) / 3;
    const double *mean = steps->means + tt_step_losses_length(steps) - 3 * TT_MAX(length, 0);
    double sums[3] = {0};
    for (int64_t i = 0; i < 3 * length; i++)
        sums[i / length] += mean[i];
    return sums[0] > 0 && sums[1] > 0 ? fmin(sums[1] / sums[0], sums[2] / sums[1]) : 0;
}

bool tt_run_has_blown_up(const tt_run *run, double loss) {
    const tt_record *record = &run->record;
    double scale = fmax(fabs(record->start_loss), record->untrained_loss);
    if (scale == 0)
        return false;
    if (measure_rise(run, loss, record->start_loss) > (2 + allow_for_overshoot(run)) * scale)
        return true;
    /* A restarted schedule sets a good model back by chance, and more so before its end. */
    bool has_finished = record->step == record->total_steps || tt_run_lost_patience(run);
    double growth = measure_growth(run), share = has_finished ? 0.5 : 1;
    if (growth > 4)
        share = has_finished ? 1e-4 : 1e-3;
    else if (growth > 1.25 && has_finished)
        share = 0.1;
    return is_much_worse(run, loss, run->good_loss, share);
}

bool tt_run_save_should_wait(const tt_run *run, double loss, double seconds_unsaved) {
    if (seconds_unsaved > LONGEST_DELAY_SECONDS)
        return false;
    if (measure_rise(run, loss, run->good_loss) > 0 ||
        (run->out_is_finished && !run->options.save_every && seconds_unsaved < LEAST_WORK_SECONDS))
        return true;
    return is_much_worse(run, loss, run->saved_loss, 0.1 + allow_for_overshoot(run));
}

void tt_run_note_saved_loss(tt_run *run, double loss) {
    if (run->out_is_finished || !(measure_rise(run, loss, run->saved_loss) > 0))
        run->saved_loss = loss;
    run->out_is_finished = false;
}
