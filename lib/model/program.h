/* A program: one network compiled for one purpose and one number of rows. It owns its graph and its
 * plan, and borrows the network and the tt_compute. Programs of one network share its states, and
 * if they take turns, may share one arena. */
#ifndef TT_MODEL_PROGRAM_H
#define TT_MODEL_PROGRAM_H

#include "model/assembly.h"
#include "model/network.h"
#include "plan/plan.h"

typedef enum { TT_PREDICT, TT_EVALUATE, TT_TRAIN } tt_purpose;

/* What a program must hold to take rows of mixed length. Zeroed, the rows are not packed. */
typedef struct {
    /* For each sequence that is read, in positions: the longest row, and the largest batch. */
    size_t longest[TT_MAX_SEQUENCES], largest[TT_MAX_SEQUENCES];
    /* A batch of more positions runs in parts, unless its rows affect one another. No row is cut.
     */
    size_t part_positions;
    size_t pair_inputs; /* a bit for each input that is of sequence 1 */
} tt_packed_request;

typedef struct {
    tt_purpose purpose;
    int64_t rows;
    bool is_part;             /* of a batch, so that its gradients are accumulated */
    tt_packed_request packed; /* with this, `rows` is the most, and the compiler sets `is_part` */
    /* These two are optional, and are read only while it is compiled. */
    const tt_port *inputs; /* with the data's lengths, where the spec leaves them open */
    const size_t *output;  /* the entry to predict, in place of the model's output */
    /* Optional: predicts a piece of one sequence at a time. No tt_program_cache can keep it. */
    const struct tt_pieces *pieces;
    bool unoptimized;    /* leaves out the passes that must change no bit, for tests to compare */
    bool gradients_only; /* training that keeps the gradients and needs no optimizer */

    /* For a caller's own loop. In training, the backward phase then only updates running
     * statistics, and the update phase adds the gradients to `sums`. */
    bool own_loop, gives_output, gives_loss;
    bool takes_gradient; /* of the output, and does not differentiate the loss */
    const struct tt_gradient_sums *sums;
} tt_program_request;

static inline bool tt_request_packs(const tt_program_request *request) {
    return request->packed.part_positions != 0;
}

/* How a program's rows are packed. It lives in the program's graph. */
typedef struct {
    tt_packing sequences[TT_MAX_SEQUENCES];
    size_t room[TT_MAX_SEQUENCES]; /* in positions; 0 for a sequence that is not read */
    const tt_packing *of_inputs[TT_MAX_INPUTS];
    struct packed_axis *axes;
    size_t axis_count;
} tt_packed_rows;

typedef struct {
    tt_program_request request;
    size_t rows; /* that it holds: the request's, or as many as were last packed into it */
    tt_packed_rows *packed; /* NULL unless they are packed */
    tt_graph graph;
    tt_plan *plan;
    bool recomputes;
    const char *joins_rows; /* a layer through which a batch's rows affect one another, or NULL */

    /* Row-major values, whose memory tt_plan_data gives; NULL where the purpose has none. Fill the
     * inputs and the target before every step, since a step may reuse their memory. */
    tt_value *inputs[TT_MAX_INPUTS], *target;
    tt_value *output; /* in evaluation what the loss is given; none in training */
    tt_value *loss, *loss_weight;
    /* In evaluation, what the loss's metric compares. If the loss goes in chunks, the scores and
     * the output are not `kept` and have only a shape: the step's `watch_logits` sees them.
     * In prediction, the output's scores, which are the output unless it has had a softmax or a
     * sigmoid: see tt_signature. */
    tt_value *scores, *truth;
    /* After the update phase: 0, or NaN if a gradient was not finite, which ruins the weights. */
    tt_value *gradient_check;
    /* With `gradients_only`, by a parameter's value id: its gradient, or NULL if it has none. */
    tt_value **gradients;
    size_t gradient_count;
    /* With `own_loop`. The gradient may be filled until the update phase. */
    tt_value *output_gradient;
    const bool *reached_sums;
} tt_program;

/* Fails, saying how to add one, if the spec has no optimizer. */
bool tt_require_optimizer(const tt_spec *spec, tt_error *error);

/* To run it: tt_network_initialize, tt_plan_bind, then for each batch tt_plan_run on every phase.
 * Only the forward phase leaves the weights as they were. If the spec accumulates, the update phase
 * of any training program follows the last of a step's batches. */
tt_program *tt_program_compile(tt_network *network, const tt_program_request *request,
                               const tt_compute *compute, tt_error *error);

/* Takes a training program as it was compiled, and gives one that recomputes activations so that
 * its arena is at most `arena_limit`, or else the least that could be found. That may be the same
 * program. What its request points to must still be there. On failure it is freed. */
tt_program *tt_program_shrink(tt_program *program, tt_network *network, const tt_compute *compute,
                              size_t arena_limit, tt_error *error);

/* Gives a packed program's values their shapes for so many rows, whose `starts` have been set. */
void tt_resize_packed(tt_program *program, size_t rows);

void tt_program_free(tt_program *program);

/* For the compiler itself. The stages that prediction does without are in program_training.c and
 * program_packing.c. */

/* Makes a value readable after a step, and returns it. */
static inline tt_value *tt_keep_value(tt_value *value) {
    value->kept = true;
    return value;
}

/* For packed rows, before the graph is built: sets `packed`, and the `rows` to build it for. */
bool tt_choose_capacities(tt_program *program, tt_network *network, tt_error *error);

/* For packed rows, once the graph is planned: finds the axes that tt_resize_packed changes. */
bool tt_list_packed_axes(tt_program *program, tt_error *error);

/* The graph before any pass. A failure to build a node is left in the graph. */
bool tt_program_build_graph(tt_program *program, tt_network *network, tt_error *error);

/* Adds the loss, and in training the gradients and the updates. `output` is the model's output if
 * a caller's own loop reads it or gives its gradient, and otherwise NULL. */
bool tt_program_add_loss(tt_program *program, tt_assembly *assembly, tt_value *output,
                         tt_error *error);

/* The passes that follow fusion. `budget` is the arena to recompute within, or 0. */
void tt_program_optimize_training(tt_program *program, const tt_spec *spec,
                                  const tt_compute *compute, size_t budget);

#endif
