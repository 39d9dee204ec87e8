/* A sampled cross-entropy in whole programs: against its formula, and against the full softmax. */
#include "model/rig.h"
#include "ops/sampled_softmax.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CLASSES = 61, WIDTH = 5, NEGATIVES = 12, BATCH = 6, LENGTH = 4, ROWS = BATCH * LENGTH };
enum { IGNORED = 7 };

#define SAMPLED "'negatives': 12"
#define TIED ", 'share': 'table'"

static void open_sampled(model_rig *rig, const char *head, const char *loss, const char *train) {
    char spec[1024];
    snprintf(spec, sizeof spec,
             "{'inputs': {'x': {'shape': [4], 'dtype': 'int64'}}, 'layers': ["
             "{'type': 'embedding', 'name': 'table', 'num_embeddings': 61, 'embedding_dim': 5,"
             " 'sparse': true}, {'type': 'linear', 'name': 'head', 'out_features': 61%s}],"
             "'loss': {'type': 'cross_entropy', 'ignore_index': 7, %s},"
             "'optimizer': {'type': 'adamw'}, 'train': {'batch_size': 6%s}}",
             head, loss, train);
    cr_assert(rig_open(rig, spec), "%s", rig->error.message);
}

static void compile_sampled(model_rig *rig, tt_program_request request) {
    cr_assert(rig_compile(rig, request, 2, NULL), "%s", rig->error.message);
}

static const tt_node *find_draw(const model_rig *rig) {
    TT_EACH_NODE (node, &rig->program->graph)
        if (node->op == &tt_op_draw_negatives)
            return node;
    return NULL;
}

/* Targets repeat, one is ignored, and the lowest are sure to be drawn. */
static int32_t target_of(int row) {
    return row < 10 ? row : row * row % CLASSES;
}

static int32_t input_of(int row) {
    return (3 * row + 1) % 40;
}

static float run_sampled(model_rig *rig, uint64_t key) {
    rig_fill(rig, key);
    for (int row = 0; row < ROWS; row++) {
        ((int32_t *)rig_data(rig, rig->program->inputs[0]))[row] = input_of(row);
        ((int32_t *)rig_data(rig, rig->program->target))[row] = target_of(row);
    }
    return rig_run(rig);
}

/* By class: how many it stands for at the step with this key, or 0 if it is not drawn. */
static void draw_multiples(uint64_t key, double multiples[CLASSES]) {
    tt_graph graph = {0};
    tt_negatives draw = {CLASSES, NEGATIVES, IGNORED};
    const tt_node *node = TT_NODE(&graph, &tt_op_draw_negatives, &draw,
                                  tt_graph_input(&graph, &TT_SHAPE(1), TT_INT32));
    int32_t target = -2, ids[NEGATIVES], positive, column; /* no negative is that target */
    float offsets[NEGATIVES], scratch[NEGATIVES];
    node->op->run(&(tt_call){node, &draw, (void *[]){&target},
                             (void *[]){ids, offsets, &positive, &column}, scratch,
                             .compute = &(tt_compute){0}, .step = &(tt_step){.random_key = key}});
    memset(multiples, 0, CLASSES * sizeof *multiples);
    for (int i = 0; i < NEGATIVES; i++)
        multiples[ids[i]] += exp((double)offsets[i]);
    tt_graph_free(&graph);
}

Test(sampled_softmax, each_class_counts_once_on_average) {
    enum { STEPS = 20000 };
    double multiples[CLASSES], means[CLASSES] = {0};
    for (uint64_t key = 0; key < STEPS; key++) {
        draw_multiples(key, multiples);
        for (int c = 0; c < CLASSES; c++)
            means[c] += multiples[c] / STEPS;
    }
    /* The largest stratum has 16 classes, which gives a standard error of 0.027. */
    for (int c = 0; c < CLASSES; c++)
        cr_expect(fabs(means[c] - 1) < 0.11, "class %d: %g", c, means[c]);
    cr_expect(multiples[0] == 1 && multiples[1] == 1, "the first classes are always drawn");
}

typedef struct {
    double loss, table[CLASSES * WIDTH], weight[CLASSES * WIDTH], bias[CLASSES];
} sampled_sums;

/* Adds a row's loss, log(sum of multiple * exp(logit)) - the target's logit, and its gradients. */
static void add_reference_row(const float *table, const float *weight, const float *bias,
                              const double *multiples, int row, sampled_sums *sums) {
    int target = target_of(row), x = input_of(row) * WIDTH;
    double terms[CLASSES], total = 0;
    for (int c = 0; c < CLASSES; c++) {
        double logit = bias ? bias[c] : 0;
        for (int i = 0; i < WIDTH; i++)
            logit += (double)table[x + i] * weight[c * WIDTH + i];
        total += terms[c] = (c == target ? 1 : multiples[c]) * exp(logit);
    }
    sums->loss -= log(terms[target] / total);
    for (int c = 0; c < CLASSES; c++) {
        double gradient = terms[c] / total - (c == target);
        sums->bias[c] += gradient;
        for (int i = 0; i < WIDTH; i++) {
            sums->table[x + i] += gradient * weight[c * WIDTH + i];
            (weight == table ? sums->table : sums->weight)[c * WIDTH + i] +=
                gradient * table[x + i];
        }
    }
}

static void expect_gradient(const model_rig *rig, tt_state *state, const double *sums,
                            double divisor) {
    tt_value *gradient = rig->program->gradients[tt_graph_state(&rig->program->graph, state)->id];
    const float *found = rig_data(rig, gradient);
    for (size_t i = 0; i < tt_value_elements(gradient); i++)
        cr_assert(fabs(found[i] * divisor - sums[i]) <= 1e-5 * (1 + fabs(sums[i])),
                  "%s[%zu] is %g, not %g", state->name, i, found[i] * divisor, sums[i]);
}

static void expect_reference(const char *head, const char *loss, uint64_t key) {
    model_rig rig;
    open_sampled(&rig, head, loss, "");
    compile_sampled(&rig, (tt_program_request){.purpose = TT_TRAIN, .gradients_only = true});
    tt_state *table = rig_state(&rig, "table.weight");
    tt_state *weight = strstr(head, "share") ? table : rig_state(&rig, "head.weight");
    tt_state *bias = tt_store_find(&rig.network->store, "head.bias");
    double multiples[CLASSES], counted = 0;
    draw_multiples(key, multiples);
    sampled_sums sums = {0};
    for (int row = 0; row < ROWS; row++) {
        if (target_of(row) == IGNORED)
            continue;
        add_reference_row(table->data, weight->data, bias ? bias->data : NULL, multiples, row,
                          &sums);
        counted++;
    }
    double divisor = strstr(loss, "sum") ? 1 : counted, found = run_sampled(&rig, key);
    cr_assert(fabs(found * divisor - sums.loss) < 1e-6 * sums.loss, "%s: %g", head, found);
    expect_gradient(&rig, table, sums.table, divisor);
    if (weight != table)
        expect_gradient(&rig, weight, sums.weight, divisor);
    if (bias)
        expect_gradient(&rig, bias, sums.bias, divisor);
    rig_close(&rig);
}

Test(sampled_softmax, the_loss_and_its_gradients_follow_the_formula) {
    expect_reference("", SAMPLED, 1);
    expect_reference(TIED, SAMPLED, 2);
    expect_reference(", 'bias': false", SAMPLED ", 'reduction': 'sum'", 3);
    expect_reference(", 'transposed': true", SAMPLED, 4);
}

static float loss_for(const char *loss, tt_purpose purpose) {
    model_rig rig;
    open_sampled(&rig, "", loss, "");
    compile_sampled(&rig, (tt_program_request){.purpose = purpose});
    float value = run_sampled(&rig, 1);
    rig_close(&rig);
    return value;
}

Test(sampled_softmax, evaluation_few_classes_and_smoothing_get_the_full_softmax) {
    float full = loss_for("'negatives': 0", TT_TRAIN);
    cr_expect(loss_for("'negatives': 15", TT_TRAIN) != full);
    cr_expect(loss_for("'negatives': 16", TT_TRAIN) == full);
    cr_expect(loss_for("'negatives': 2147483647", TT_TRAIN) == full);
    cr_expect(loss_for(SAMPLED, TT_EVALUATE) == full);
    cr_expect(loss_for(SAMPLED ", 'label_smoothing': 0.1", TT_TRAIN) ==
              loss_for("'label_smoothing': 0.1", TT_TRAIN));
}

static void expect_no_result_for_each_class(const model_rig *rig) {
    TT_EACH_NODE (node, &rig->program->graph)
        for (int i = 0; i < node->op->output_count && !node->op->is_view; i++)
            cr_expect(!node->outputs[i] || tt_value_elements(node->outputs[i]) % CLASSES != 0,
                      "%s of %s", node->op->name, node->label);
}

/* Weight decay would move any other row that the update visited. */
static void expect_sparse_steps(const char *head, const char *train) {
    model_rig rig;
    open_sampled(&rig, head, SAMPLED, train);
    compile_sampled(&rig, (tt_program_request){.purpose = TT_TRAIN});
    cr_assert(find_draw(&rig));
    expect_no_result_for_each_class(&rig);
    bool is_tied = strstr(head, "share");
    const float *weight = rig_state(&rig, is_tied ? "table.weight" : "head.weight")->data;
    const float *bias = rig_state(&rig, "head.bias")->data;
    for (uint64_t key = 0; key < 3; key++) {
        float old_weight[CLASSES * WIDTH], old_bias[CLASSES];
        memcpy(old_weight, weight, sizeof old_weight);
        memcpy(old_bias, bias, sizeof old_bias);
        rig.program->plan->step.rate_scale = 1;
        run_sampled(&rig, key);
        double scored[CLASSES];
        bool read[CLASSES] = {0};
        draw_multiples(key, scored);
        for (int row = 0; row < ROWS; row++) {
            scored[target_of(row)] += target_of(row) != IGNORED;
            read[input_of(row)] = is_tied;
        }
        for (size_t c = 0; c < CLASSES; c++) {
            cr_expect((bias[c] != old_bias[c]) == (scored[c] > 0), "bias %zu", c);
            cr_expect((weight[c * WIDTH] != old_weight[c * WIDTH]) == (scored[c] > 0 || read[c]),
                      "row %zu", c);
        }
    }
    rig_close(&rig);
}

Test(sampled_softmax, a_step_visits_only_the_rows_that_it_scores) {
    expect_sparse_steps("", "");
    expect_sparse_steps(TIED, "");
    expect_sparse_steps(", 'transposed': true", ", 'accumulate': 2, 'clip_grad_norm': 0.1");
}
