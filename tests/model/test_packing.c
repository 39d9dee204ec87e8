/* Packed rows against the same rows run alone, or padded under a mask. */
#include "base/random.h"
#include "model/rig.h"
#include "session/packed_rows.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SEQUENCE "{'shape': [null], 'example_shape': [4]"
#define TEXT(prefix) \
    "'" prefix "ids': " SEQUENCE ", 'dtype': 'int64'}, '" prefix "mask': " SEQUENCE "}"
#define BODY(attention, p)                                                                         \
    "'blocks': {'body': {'inputs': ['input', 'real'], 'layers': ["                                 \
    "{'type': 'embedding', 'name': 'words', 'inputs': ['input'], 'num_embeddings': 11, "           \
    "'embedding_dim': 12},"                                                                        \
    "{'type': 'positional_embedding', 'name': 'x', 'num_embeddings': 80, 'offset': 2},"            \
    "{'type': 'linear', 'name': 'query', 'out_features': 12}, {'type': 'reshape', 'shape': [-1, "  \
    "3, 4]},"                                                                                      \
    "{'type': 'rms_norm', 'name': 'norm', 'normalized_shape': 4}, {'type': 'flatten', "            \
    "'start_dim': 2},"                                                                             \
    "{'type': 'rotary_embedding', 'name': 'q', 'num_heads': 3},"                                   \
    "{'type': 'linear', 'name': 'v', 'inputs': ['x'], 'out_features': 4}, {'type': "               \
    "'rotary_embedding', 'name': 'k'},"                                                            \
    "{'type': 'scaled_dot_product_attention', 'inputs': ['q', 'k', 'v', 'real'], 'num_heads': 3, " \
    "'dropout_p': " p attention "},"                                                               \
    "{'type': 'gelu'}, {'type': 'dropout', 'name': 'y', 'p': " p                                   \
    "}, {'type': 'add', 'inputs': ['x', 'y']}]}}"
#define APPLY_BODY "{'type': 'body', 'name': 'h', 'inputs': ['ids', 'mask']}, "
#define MODEL(attention, p, head, loss)                                                 \
    "{'inputs': {" TEXT("") "}, " BODY(attention, p) ", 'layers': [" APPLY_BODY head    \
                                                     "], 'loss': {'type': '" loss "'}," \
                                                     "'optimizer': {'type': 'sgd', 'lr': 1}}"
#define DECODER(p)                                       \
    MODEL(", 'is_causal': true, 'sliding_window': 7", p, \
          "{'type': 'linear', 'out_features': 11, 'share': 'h.words'}", "cross_entropy")
#define SAMPLED_DECODER                                                 \
    MODEL(", 'is_causal': true", "0",                                   \
          "{'type': 'linear', 'out_features': 11, 'share': 'h.words'}", \
          "cross_entropy', 'negatives': 2, 'reduction': 'mean")
#define ENCODER(pooling, p, loss)                                                             \
    MODEL("", p,                                                                              \
          pooling ", {'type': 'dropout', 'p': " p "}, {'type': 'linear', 'out_features': 5}", \
          loss)
#define FIRST "{'type': 'select', 'dim': 1, 'index': 0}"

enum { ROWS = 5, LONGEST = 75 };
static const size_t lengths[TT_MAX_SEQUENCES][ROWS] = {{33, 1, LONGEST, 2, 70}, {4, 9, 1, 40, 3}};
static const size_t all_rows[ROWS] = {0, 1, 2, 3, 4};

static size_t row_length(const tt_dataset *dataset, size_t row, int sequence) {
    (void)dataset;
    return lengths[sequence][row];
}

static int32_t draw(size_t row, size_t position, int what, uint64_t limit) {
    return (int32_t)(tt_random_bits(row * 100 + position, (uint64_t)what) % limit);
}

/* Writes a row at `index` of the program's values. Row 1 has no scored position. */
static void write_row(const model_rig *rig, size_t row, size_t index) {
    const tt_program *program = rig->program;
    size_t first = 0;
    for (int i = 0; i < rig->spec->input_count; i += 2) {
        const tt_packing *packing = program->inputs[i]->packing;
        size_t length = lengths[i / 2][row],
               room = packing ? length : (size_t)program->inputs[i]->shape.dims[1];
        first = packing ? packing->starts[index] : index * room;
        for (size_t at = 0; at < room; at++) {
            ((int32_t *)rig_data(rig, program->inputs[i]))[first + at] = draw(row, at, i, 11);
            ((float *)rig_data(rig, program->inputs[i + 1]))[first + at] = at < length ? 1 : 0;
        }
    }
    tt_value *target = program->target;
    if (target && target->dtype == TT_FLOAT32)
        for (size_t at = 0; at < 5; at++)
            ((float *)rig_data(rig, target))[index * 5 + at] = (float)draw(row, at, 7, 3);
    else if (target && target->shape.rank == 1)
        ((int32_t *)rig_data(rig, target))[index] = draw(row, 0, 7, 5);
    else if (target)
        for (size_t at = 0; at < lengths[0][row]; at++)
            ((int32_t *)rig_data(rig, target))[first + at] =
                row != 1 && draw(row, at, 8, 8) ? draw(row, at, 7, 11) : -100;
}

/* The loss and then every gradient, summed over some runs by their weights. */
typedef struct {
    double sums[2048], weight;
    size_t count, runs;
} totals;

static void run_and_add(model_rig *rig, totals *total) {
    const tt_program *program = rig->program;
    double loss = rig_run(rig), weight = *(float *)rig_data(rig, program->loss_weight);
    total->runs++;
    total->weight += weight;
    total->sums[0] += weight * loss;
    total->count = 1;
    for (size_t id = 0; id < program->gradient_count; id++) {
        tt_value *gradient = program->gradients[id];
        for (size_t i = 0; gradient && i < tt_value_elements(gradient); i++)
            total->sums[total->count++] += weight * ((float *)rig_data(rig, gradient))[i];
    }
}

static void open_for_gradients(model_rig *rig, const char *spec, tt_program_request request,
                               const size_t shape[TT_MAX_SEQUENCES], int threads,
                               size_t arena_limit) {
    cr_assert(rig_open(rig, spec), "%s", rig->error.message);
    tt_port inputs[TT_MAX_INPUTS];
    for (int i = 0; i < rig->spec->input_count; i++) {
        inputs[i] = rig->spec->inputs[i];
        inputs[i].shape.dims[0] = (int64_t)shape[i / 2];
    }
    request.purpose = TT_TRAIN;
    request.gradients_only = true;
    request.inputs = inputs;
    rig->arena_limit = arena_limit;
    cr_assert(rig_compile(rig, request, threads, NULL), "%s", rig->error.message);
}

static tt_program_request request_packing(const char *spec, size_t part_positions) {
    size_t pairs = strstr(spec, "pair_ids") != NULL;
    return (tt_program_request){
        .rows = ROWS,
        .packed = {{LONGEST, 40 * pairs}, {181, 57 * pairs}, part_positions, 3U << 2}};
}

static totals run_packed(const char *spec, size_t part_positions, int threads, size_t arena_limit) {
    model_rig rig;
    open_for_gradients(&rig, spec, request_packing(spec, part_positions), (size_t[]){LONGEST, 40},
                       threads, arena_limit);
    cr_assert(rig.program->recomputes == (arena_limit != 0));
    tt_dataset dataset = {.reader = &(tt_reader){.length = row_length}};
    totals total = {0};
    for (size_t first = 0; first < ROWS; first += rig.program->rows) {
        tt_pack_rows(rig.program, &dataset, all_rows, first, ROWS);
        size_t positions = 0;
        for (size_t i = 0; i < rig.program->rows; i++) {
            write_row(&rig, first + i, i);
            positions += lengths[0][first + i];
        }
        cr_assert(tt_value_elements(rig.program->inputs[0]) == positions, "it holds padding");
        rig.program->plan->step.first_row = (int64_t)first;
        run_and_add(&rig, &total);
    }
    rig_close(&rig);
    return total;
}

static totals run_alone(const char *spec) {
    totals total = {0};
    for (size_t row = 0; row < ROWS; row++) {
        model_rig rig;
        open_for_gradients(&rig, spec, (tt_program_request){.rows = 1}, &lengths[0][row], 1, 0);
        write_row(&rig, row, 0);
        run_and_add(&rig, &total);
        rig_close(&rig);
    }
    return total;
}

static void expect_close(totals found, totals expected) {
    cr_assert(found.count == expected.count && found.count > 1000 &&
              found.weight == expected.weight);
    for (size_t i = 0; i < found.count; i++)
        cr_assert(fabs(found.sums[i] - expected.sums[i]) <
                      1e-5 * (found.weight + fabs(expected.sums[i])),
                  "%zu: %g, not %g", i, found.sums[i], expected.sums[i]);
}

Test(packing, a_row_has_the_loss_and_the_gradient_that_it_has_alone) {
    const char *specs[] = {
        DECODER("0"),
        SAMPLED_DECODER,
        ENCODER(FIRST, "0", "cross_entropy"),
        ENCODER("{'type': 'select', 'dim': 1, 'index': -1}", "0", "mse"),
        ENCODER("{'type': 'mean', 'dim': 1}", "0", "cross_entropy"),
        ENCODER("{'type': 'transpose', 'dim0': 1, 'dim1': 2}, {'type': 'adaptive_max_pool1d', "
                "'output_size': 1}, {'type': 'flatten'}",
                "0", "mse"),
    };
    for (size_t i = 0; i < TT_COUNT(specs); i++) {
        totals alone = run_alone(specs[i]), whole = run_packed(specs[i], 1000, 1, 0);
        totals parts = run_packed(specs[i], 1, 1, 0);
        cr_assert(whole.runs == 1 && parts.runs == 3);
        expect_close(whole, alone);
        expect_close(parts, alone);
    }
}

#define POOL(name, of, mask)                                                              \
    "{'type': 'unsqueeze', 'name': '" name "_w', 'inputs': ['" mask "'], 'dim': 2},"      \
    "{'type': 'mul', 'inputs': ['" of "', '" name "_w']}, {'type': 'sum', 'name': '" name \
    "', 'dim': 1}"

Test(packing, pairs_stay_in_one_part_and_match_a_padded_batch) {
    const char *spec = "{'inputs': {" TEXT("") ", " TEXT("pair_") "}, " BODY(
        "", "0") ", 'layers': [" APPLY_BODY
                 "{'type': 'body', 'name': 'g', 'inputs': ['pair_ids', 'pair_mask'], 'share': "
                 "'h'}, " POOL("a", "h", "mask") ", " POOL(
                     "b", "g", "pair_mask") "], "
                                            "'loss': {'type': 'contrastive', 'input': 'a', "
                                            "'target': 'b', 'symmetric': true}}";
    model_rig rig;
    open_for_gradients(&rig, spec, (tt_program_request){.rows = ROWS}, (size_t[]){LONGEST, 40}, 1,
                       0);
    for (size_t row = 0; row < ROWS; row++)
        write_row(&rig, row, row);
    totals padded = {0}, packed = run_packed(spec, 1, 1, 0);
    run_and_add(&rig, &padded);
    rig_close(&rig);
    cr_assert(packed.runs == 1);
    expect_close(packed, padded);
}

Test(packing, parts_keep_the_dropout_and_threads_and_recomputation_keep_the_bits) {
    const char *specs[] = {DECODER("0.2"), ENCODER(FIRST, "0.2", "mse")};
    for (size_t i = 0; i < TT_COUNT(specs); i++) {
        totals parts = run_packed(specs[i], 1, 1, 0), other = run_packed(specs[i], 1, 3, 1);
        expect_close(parts, run_packed(specs[i], 1000, 1, 0));
        for (size_t at = 0; at < parts.count; at++)
            cr_assert(parts.sums[at] == other.sums[at]);
    }
}

static void expect_scratch_to_shrink(const char *spec, size_t capacity) {
    model_rig rig;
    cr_assert(rig_open(&rig, spec), "%s", rig.error.message);
    tt_port inputs[] = {rig.spec->inputs[0], rig.spec->inputs[1]};
    inputs[0].shape.dims[0] = inputs[1].shape.dims[0] = LONGEST;
    tt_program_request request = {.purpose = TT_TRAIN,
                                  .rows = ROWS,
                                  .inputs = inputs,
                                  .packed = {{LONGEST}, {capacity}, capacity, 0}};
    cr_assert(rig_compile(&rig, request, 2, NULL), "%s", rig.error.message);
    tt_program *program = rig.program;
    tt_packing *packing = &program->packed->sequences[0];
    TT_EACH_NODE (node, &program->graph) {
        size_t planned = 0;
        for (size_t count = packing->capacity; node->op->scratch && count > 0; count--) {
            size_t rows = TT_MIN(count, packing->row_capacity);
            packing->starts[rows] = count;
            tt_resize_packed(program, rows);
            size_t bytes = node->op->scratch(node, &rig.compute);
            planned = count == packing->capacity ? bytes : planned;
            cr_assert(bytes <= planned, "%s takes %zu bytes for %zu positions, and has %zu",
                      node->op->name, bytes, count, planned);
        }
    }
    rig_close(&rig);
}

Test(packing, no_operator_needs_more_scratch_for_a_smaller_batch) {
    const char *specs[] = {
        DECODER("0.2"), SAMPLED_DECODER,
        ENCODER("{'type': 'linear', 'out_features': 1536}, {'type': 'linear', 'out_features': 64},"
                "{'type': 'layer_norm', 'normalized_shape': 64}, {'type': 'mean', 'dim': 1}",
                "0", "mse")};
    for (size_t i = 0; i < TT_COUNT(specs); i++)
        for (size_t capacity = LONGEST; capacity < 600; capacity += capacity / 3)
            expect_scratch_to_shrink(specs[i], capacity);
}

Test(packing, refuses_a_layer_that_would_take_a_position_for_a_sequence) {
#define CHANNELS_FIRST "{'type': 'transpose', 'dim0': 1, 'dim1': 2}, "
#define REFUSED(layers) ENCODER(layers ", {'type': 'mean', 'dim': 1}", "0", "mse")
    const char *specs[] = {
        REFUSED("{'type': 'softmax', 'name': 'odd', 'dim': 1}"),
        REFUSED("{'type': 'slice', 'name': 'odd', 'dim': 1, 'end': 2}"),
        REFUSED("{'type': 'gru', 'name': 'odd', 'hidden_size': 3}"),
        REFUSED(CHANNELS_FIRST "{'type': 'conv1d', 'name': 'odd', 'out_channels': 2, "
                               "'kernel_size': 3, 'padding': 1}, " CHANNELS_FIRST
                               "{'type': 'relu'}"),
    };
    for (size_t i = 0; i < TT_COUNT(specs); i++) {
        model_rig rig;
        cr_assert(rig_open(&rig, specs[i]), "%s", rig.error.message);
        cr_assert(!rig_compile(&rig, request_packing(specs[i], 1000), 1, NULL));
        cr_expect(strstr(rig.error.message, " odd): cannot take rows of mixed length"), "%s",
                  rig.error.message);
        rig_close(&rig);
    }
}
