/* Attention: the operator, the products and softmax that older opsets write for it, and all that
 * nn.MultiheadAttention puts round those. */
#include "onnx/import/families.h"
#include "onnx/import/linear.h"
#include "onnx/import/pattern.h"
#include "ops/arithmetic.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* q is [..., T, D] and v is [..., S, E]. */
typedef struct {
    tt_onnx_value *q, *k, *v;
    int64_t batch;
    bool k_is_transposed, is_causal;
    double scale, dropout;
    tt_onnx_value *keys; /* a mask of batch times S elements, or NULL */
    bool keys_block;     /* whether it is true at the keys to leave out */
} onnx_attention;

static int64_t length_from_end(const tt_onnx_value *value, int place) {
    return place <= value->shape.rank ? value->shape.dims[value->shape.rank - place] : 1;
}

/* Whether adding it to a score, or putting it in a score's place, leaves the key out. */
static bool blocks_key(double number) {
    return number <= -FLT_MAX;
}

/* Each function that takes a mask either adds it to the attention or returns false. A mask is a
 * condition, which holds at the keys to keep unless it `blocks`, or numbers to add. */

static bool take_fixed_mask(onnx_attention *attention, const tt_onnx_value *mask, bool blocks) {
    size_t queries = (size_t)length_from_end(attention->q, 2);
    size_t keys = (size_t)length_from_end(attention->v, 2);
    bool is_open = true, is_causal = length_from_end(mask, 2) == (int64_t)queries &&
                                     length_from_end(mask, 1) == (int64_t)keys;
    for (size_t i = 0; i < tt_shape_elements(&mask->shape); i++) {
        double number = tt_onnx_number_at(mask, i);
        bool keeps = mask->dtype == TT_BOOL ? (number != 0) != blocks : number == 0;
        if (!keeps && mask->dtype != TT_BOOL && !blocks_key(number))
            return false;
        is_open &= keeps;
        is_causal = is_causal && keeps == (i % keys <= i / keys % queries);
    }
    attention->is_causal |= is_causal;
    /* Zeros may be a learned bias that has yet to learn. */
    return is_causal || (is_open && !tt_onnx_is_parameter(mask));
}

/* `mask` must be the same for every head and query, and hold `condition`'s elements in order. */
static bool take_key_mask(onnx_attention *attention, tt_onnx_value *mask, tt_onnx_value *condition,
                          bool blocks) {
    int64_t batch = attention->batch;
    int64_t keys = length_from_end(attention->v, 2);
    if (attention->keys || condition->kind != TT_ONNX_TENSOR || attention->q->batch_outer != 1 ||
        mask->shape.rank != attention->q->shape.rank ||
        mask->shape.dims[0] != attention->q->shape.dims[0] || mask->shape.dims[0] % batch ||
        length_from_end(mask, 1) != keys || length_from_end(condition, 1) != keys ||
        (int64_t)tt_shape_elements(&condition->shape) != batch * keys)
        return false;
    int64_t copies = (int64_t)tt_shape_elements(&mask->shape) / batch / keys;
    if (!tt_onnx_is_view(mask, &(tt_onnx_view){TT_SHAPE(batch, copies, keys), {keys, 0, 1}, 0}))
        return false;
    attention->keys = condition;
    attention->keys_block = blocks;
    return true;
}

/* A fixed condition and one over keys, joined by And, as transformers builds its masks. Under a
 * causal one, padding on the left leaves queries no key. A mask that `is_finite` has those attend
 * to every key alike, which the layer does not. */
static bool take_joined_mask(onnx_attention *attention, tt_onnx_value *mask, bool is_finite) {
    tt_shape scores = attention->q->shape, whole;
    scores.dims[TT_MAX(scores.rank - 1, 0)] = length_from_end(attention->v, 2);
    tt_onnx_value *once = tt_onnx_argument(mask, "Expand");
    tt_onnx_node *both = tt_onnx_made_by(once ? once : tt_onnx_uncopied(mask), "And", 2);
    if (!both || mask->kind != TT_ONNX_TENSOR ||
        !tt_broadcast_shapes(&scores, &mask->shape, &whole) || !tt_shape_equal(&scores, &whole))
        return false;
    int known = tt_onnx_is_known(both->inputs[1]);
    tt_onnx_value *fixed = both->inputs[known], *keys = both->inputs[!known];
    onnx_attention tried = *attention;
    if (!tt_onnx_is_known(fixed) || !take_fixed_mask(&tried, fixed, false) ||
        (is_finite && tried.is_causal) ||
        !take_key_mask(&tried, keys, tt_onnx_unmoved(keys), false))
        return false;
    *attention = tried;
    return true;
}

static bool take_mask(onnx_attention *attention, tt_onnx_value *mask, bool blocks) {
    if (tt_onnx_is_known(mask))
        return mask->shape.rank <= attention->q->shape.rank &&
               take_fixed_mask(attention, mask, blocks);
    tt_onnx_value *source = tt_onnx_unmoved(mask);
    if (mask->dtype == TT_BOOL)
        return (!blocks && take_joined_mask(attention, mask, false)) ||
               take_key_mask(attention, mask, source, blocks);
    tt_onnx_node *choice = tt_onnx_made_by(source, "Where", 3);
    double chosen, other;
    return choice && tt_onnx_is_uniform(choice->inputs[1], &chosen) &&
           tt_onnx_is_uniform(choice->inputs[2], &other) &&
           ((chosen == 0 && blocks_key(other)) || (other == 0 && blocks_key(chosen))) &&
           tt_shape_elements(&source->shape) == tt_shape_elements(&choice->inputs[0]->shape) &&
           ((chosen == 0 && source == mask &&
             take_joined_mask(attention, choice->inputs[0], isfinite(other))) ||
            take_key_mask(attention, mask, choice->inputs[0], other == 0));
}

/* Moves any factor on the value into the scale. */
static tt_onnx_value *take_scale(onnx_attention *attention, tt_onnx_value *value) {
    tt_onnx_product product = tt_onnx_product_of(tt_onnx_uncopied(value));
    if (product.count != 1)
        return value;
    attention->scale *= product.coefficient;
    return product.factors[0];
}

static bool take_product(onnx_attention *attention, tt_onnx_value *scores) {
    tt_onnx_node *product = tt_onnx_made_by(take_scale(attention, scores), "MatMul", 2);
    if (!product)
        return false;
    tt_onnx_value *q = attention->q = take_scale(attention, product->inputs[0]);
    tt_onnx_value *k = attention->k = take_scale(attention, product->inputs[1]), *v = attention->v;
    int rank = q->shape.rank;
    if (q->kind != TT_ONNX_TENSOR || k->kind != TT_ONNX_TENSOR || v->kind != TT_ONNX_TENSOR ||
        rank < 3 || rank > 4 || k->shape.rank != rank || v->shape.rank != rank ||
        q->batch_axis > 0 || k->batch_axis > 0 || v->batch_axis > 0 ||
        k->batch_outer != q->batch_outer || v->batch_outer != q->batch_outer)
        return false;
    for (int i = 0; i < rank - 2; i++)
        if (k->shape.dims[i] != q->shape.dims[i] || v->shape.dims[i] != q->shape.dims[i])
            return false;
    return isfinite(attention->scale);
}

/* The scaled product of q and k under at most `masks` masks. */
static bool take_scores(onnx_attention *attention, tt_onnx_value *scores, int masks) {
    scores = tt_onnx_uncopied(scores);
    tt_onnx_node *add = tt_onnx_made_by(scores, "Add", 2);
    tt_onnx_node *choice = tt_onnx_made_by(scores, "Where", 3);
    if (!add && !choice)
        return take_product(attention, scores);
    for (int i = 0; i < 2 && masks > 0; i++) {
        onnx_attention tried = *attention;
        double filler;
        if (add ? take_scores(&tried, add->inputs[i], masks - 1) &&
                      take_mask(&tried, add->inputs[1 - i], false)
                : tt_onnx_is_uniform(choice->inputs[2 - i], &filler) && blocks_key(filler) &&
                      take_scores(&tried, choice->inputs[1 + i], masks - 1) &&
                      take_mask(&tried, choice->inputs[0], i == 1)) {
            *attention = tried;
            return true;
        }
    }
    return false;
}

/* The w of Where(IsNaN(w), 0, w), by which PyTorch gives zeros where every key is masked. */
static tt_onnx_value *find_guarded(const tt_onnx_value *value) {
    tt_onnx_node *guard = tt_onnx_made_by(value, "Where", 3);
    double zero;
    return guard && tt_onnx_argument(guard->inputs[0], "IsNaN") == guard->inputs[2] &&
                   tt_onnx_is_number(guard->inputs[1], &zero) && zero == 0
               ? guard->inputs[2]
               : NULL;
}

/* The input of a softmax along the last axis. */
static tt_onnx_value *find_scores(const tt_onnx_value *weights) {
    tt_onnx_node *softmax = tt_onnx_made_by(weights, "Softmax", 1);
    if (!softmax)
        return NULL;
    int64_t axis = tt_onnx_int(softmax, "axis", softmax->opset < 13 ? 1 : -1);
    return axis == -1 || axis == softmax->inputs[0]->shape.rank - 1 ? softmax->inputs[0] : NULL;
}

static bool ends_guarded_softmax(tt_onnx_node *node) {
    tt_onnx_value *weights = find_guarded(node->outputs[0]);
    return find_scores(weights) && weights->kind == TT_ONNX_TENSOR &&
           node->inputs[0]->kind == TT_ONNX_TENSOR;
}

/* A NaN that is only dropped still reaches the gradient, so the softmax is taken again, with ones
 * for the scores of such rows. */
static void convert_guarded_softmax(tt_onnx_node *node) {
    tt_onnx_value *scores = find_scores(node->inputs[2]);
    if (!scores)
        return;
    tt_onnx_layer *undefined = tt_onnx_last_axes(node, node->inputs[0], 1);
    tt_onnx_layer *choices[] = {undefined, undefined, tt_onnx_last_axes(node, scores, 1)};
    tt_onnx_layer *factors[] = {
        TT_ONNX_APPLY(node, "softmax", tt_onnx_add(node, "where", choices, 3, NULL), "\"dim\": -1"),
        NULL};
    factors[1] = TT_ONNX_APPLY(node, "eq", undefined, "\"other\": 0");
    tt_onnx_set_last_axes(node, 0, tt_onnx_add(node, "mul", factors, 2, NULL), scores, 1, 1)
        ->dtype = scores->dtype;
}

static bool identify_spelt_attention(tt_onnx_node *product, onnx_attention *attention) {
    *attention = (onnx_attention){
        .v = product->inputs[1], .batch = product->batch, .k_is_transposed = true, .scale = 1};
    tt_onnx_value *weights = tt_onnx_uncopied(product->inputs[0]);
    tt_onnx_node *dropout = tt_onnx_made_by(weights, "Dropout", 1);
    if (dropout) {
        attention->dropout = tt_onnx_number_input(dropout, 1, "ratio", 0.5);
        weights = tt_onnx_uncopied(dropout->inputs[0]);
    }
    tt_onnx_value *guarded = find_guarded(weights); /* the layer gives those zeros too */
    tt_onnx_value *scores = find_scores(guarded ? guarded : weights);
    return scores && take_scores(attention, scores, 2);
}

/* False if its mask is of another kind than the layer's. */
static bool read_attention_operator(tt_onnx_node *node, onnx_attention *attention) {
    tt_onnx_value *q = node->inputs[0], *mask = tt_onnx_input(node, 3);
    int64_t heads = q->shape.rank == 3 ? TT_MAX(tt_onnx_int(node, "q_num_heads", 1), 1) : 1;
    double width = (double)length_from_end(q, 1) / (double)heads;
    *attention = (onnx_attention){q,
                                  node->inputs[1],
                                  node->inputs[2],
                                  node->batch,
                                  .is_causal = tt_onnx_flag(node, "is_causal", false),
                                  .scale = tt_onnx_float(node, "scale", 1 / sqrt(width))};
    return !mask || take_mask(attention, mask, false);
}

static tt_onnx_layer *add_key_mask(tt_onnx_node *node, const onnx_attention *attention) {
    if (!attention->keys)
        return NULL;
    tt_onnx_layer *mask = tt_onnx_reshaped(node, tt_onnx_last_axes(node, attention->keys, 1),
                                           &TT_SHAPE(length_from_end(attention->keys, 1)));
    return attention->keys_block ? TT_ONNX_APPLY(node, "eq", mask, "\"other\": 0") : mask;
}

/* `inputs` are q, k and v, with room for the mask. `more` are further options. */
static tt_onnx_layer *add_dot_attention(tt_onnx_node *node, const onnx_attention *attention,
                                        tt_onnx_layer **inputs, const char *more) {
    inputs[3] = add_key_mask(node, attention);
    return tt_onnx_add(node, "scaled_dot_product_attention", inputs, inputs[3] ? 4 : 3,
                       "\"scale\": %s, \"is_causal\": %s, \"dropout_p\": %s%s",
                       tt_onnx_number_text(attention->scale).text,
                       attention->is_causal ? "true" : "false",
                       tt_onnx_number_text(attention->dropout).text, more);
}

/* The value as [batch, heads, its last two axes]. */
static tt_onnx_layer *arrange_by_heads(tt_onnx_node *node, tt_onnx_value *value) {
    tt_onnx_layer *layer = tt_onnx_last_axes(node, value, 2);
    int64_t heads = (int64_t)tt_shape_span(&layer->shape, 1, layer->shape.rank - 2);
    return tt_onnx_reshaped(node, layer,
                            &TT_SHAPE(heads, length_from_end(value, 2), length_from_end(value, 1)));
}

/* Of a layer of 4 axes. One that is itself a permutation is redone, so that keys move only once. */
static tt_onnx_layer *swap_last_axes(tt_onnx_node *node, tt_onnx_layer *layer) {
    int64_t dims[] = {0, 1, 3, 2};
    if (layer->type && strcmp(layer->type, "permute") == 0) {
        const cJSON *earlier = tt_json_get(layer->options, "dims");
        for (int i = 0; i < 4; i++)
            dims[i] = cJSON_GetArrayItem(earlier, (int)dims[i])->valueint;
        layer = layer->inputs[0];
    }
    if (dims[1] == 1 && dims[2] == 2)
        return layer;
    return TT_ONNX_APPLY(node, "permute", layer, "\"dims\": %s", tt_onnx_list_text(dims, 4).text);
}

static bool ends_spelt_attention(tt_onnx_node *node) {
    onnx_attention attention;
    return identify_spelt_attention(node, &attention);
}

static void convert_spelt_attention(tt_onnx_node *node) {
    onnx_attention attention;
    if (!identify_spelt_attention(node, &attention))
        return;
    tt_onnx_layer *inputs[4] = {arrange_by_heads(node, attention.q)};
    inputs[1] = swap_last_axes(node, arrange_by_heads(node, attention.k));
    inputs[2] = arrange_by_heads(node, attention.v);
    tt_onnx_layer *y = add_dot_attention(node, &attention, inputs, "");
    tt_onnx_set_last_axes(node, 0, y, attention.q, 1, 1)->dtype = attention.q->dtype;
}

static void convert_attention(tt_onnx_node *node) {
    onnx_attention attention;
    if (!read_attention_operator(node, &attention))
        tt_onnx_refuse(node, "the mask must be causal, or leave out the same keys for every query");
    if (tt_onnx_float(node, "softcap", 0) != 0)
        tt_onnx_refuse(node, "softcap is not supported");
    for (int i = 4; i < node->input_count; i++)
        if (node->inputs[i])
            tt_onnx_refuse(node, "a cache of past keys is not supported");
    tt_onnx_layer *inputs[4];
    for (int i = 0; i < 3; i++)
        inputs[i] = tt_onnx_rows(node, node->inputs[i], 0);
    bool has_head_axis = attention.q->shape.rank != 3;
    const char *more = has_head_axis
                           ? ", \"enable_gqa\": true"
                           : tt_onnx_print(node, ", \"enable_gqa\": true, \"num_heads\": %" PRId64,
                                           tt_onnx_int(node, "q_num_heads", 0));
    tt_onnx_set_rows(node, 0, add_dot_attention(node, &attention, inputs, more), 0);
}

typedef struct {
    tt_onnx_linear in, out;
    onnx_attention attention;
    int64_t heads;
    const char *name; /* NULL if the file has lost it */
} onnx_multihead;

/* Whether q, k and v are the thirds of `packed`, [T, batch, 3 E], by heads; and the output
 * projection reads the heads side by side again. */
static bool splits_and_joins_heads(onnx_multihead *found, const tt_onnx_value *packed) {
    const onnx_attention *attention = &found->attention;
    int64_t steps = packed->shape.dims[0], rows = packed->shape.dims[1];
    int64_t width = length_from_end(found->in.x, 1), size = length_from_end(attention->q, 1);
    if (packed->shape.dims[2] != 3 * width || size < 1 || width % size ||
        length_from_end(attention->q, 2) != steps || length_from_end(attention->v, 2) != steps ||
        !tt_shape_equal(&found->out.weight->shape, &TT_SHAPE(width, width)) ||
        !tt_onnx_is_near(attention->scale, 1 / sqrt((double)size)))
        return false;
    int64_t heads = found->heads = width / size, step = rows * 3 * width;
    tt_onnx_view q = {TT_SHAPE(rows, heads, steps, size), {3 * width, size, step, 1}, 0};
    tt_onnx_view k = q, v = q;
    if (attention->k_is_transposed)
        k = (tt_onnx_view){TT_SHAPE(rows, heads, size, steps), {3 * width, size, 1, step}, 0};
    k.offset = width;
    v.offset = 2 * width;
    tt_onnx_view joined = {
        TT_SHAPE(steps, rows, heads, size), {size, steps * width, steps * size, 1}, 0};
    return tt_onnx_is_view(attention->q, &q) && tt_onnx_is_view(attention->k, &k) &&
           tt_onnx_is_view(attention->v, &v) && tt_onnx_is_view(found->out.x, &joined);
}

static bool identify_multihead(tt_onnx_node *node, onnx_multihead *found) {
    *found = (onnx_multihead){.out = tt_onnx_find_linear(node->outputs[0])};
    tt_onnx_value *mixed = tt_onnx_unmoved(found->out.x);
    tt_onnx_node *product = tt_onnx_made_by(mixed, "MatMul", 2);
    tt_onnx_node *whole = tt_onnx_made_by(mixed, "Attention", 3);
    onnx_attention *attention = &found->attention;
    if (!mixed || mixed->kind != TT_ONNX_TENSOR ||
        !(product ? identify_spelt_attention(product, attention)
                  : whole && mixed->shape.rank == 4 && read_attention_operator(whole, attention)))
        return false;
    tt_onnx_value *packed = tt_onnx_unmoved(attention->q);
    found->in = tt_onnx_find_linear(packed);
    found->name = tt_onnx_name_before(node, found->out.weight, ".out_proj.weight");
    /* Projections of other names are not nn.MultiheadAttention's, and keep their own. */
    bool is_foreign = tt_onnx_is_parameter(found->in.weight) &&
                      !tt_onnx_name_before(node, found->in.weight, "in_proj_weight");
    return found->in.x && !is_foreign && !found->in.bias == !found->out.bias &&
           packed->shape.rank == 3 && packed->shape.dims[1] == node->batch &&
           tt_onnx_unmoved(attention->k) == packed && tt_onnx_unmoved(attention->v) == packed &&
           splits_and_joins_heads(found, packed);
}

static bool ends_multihead(tt_onnx_node *node) {
    onnx_multihead found;
    return identify_multihead(node, &found);
}

static void convert_multihead(tt_onnx_node *node) {
    onnx_multihead found;
    if (!identify_multihead(node, &found))
        return;
    tt_onnx_layer *inputs[] = {tt_onnx_rows(node, found.in.x, 1), NULL};
    inputs[1] = add_key_mask(node, &found.attention);
    tt_onnx_layer *y =
        tt_onnx_add(node, "multihead_attention", inputs, inputs[1] ? 2 : 1,
                    "\"num_heads\": %" PRId64 ", \"is_causal\": %s, \"dropout\": %s%s", found.heads,
                    found.attention.is_causal ? "true" : "false",
                    tt_onnx_number_text(found.attention.dropout).text,
                    found.in.bias ? "" : ", \"bias\": false");
    y->name = found.name;
    tt_onnx_set_linear(node, y, &found.in, "in_proj_weight", "in_proj_bias");
    tt_onnx_set_linear(node, y, &found.out, "out_proj.weight", "out_proj.bias");
    tt_onnx_set_last_axes(node, 0, y, found.out.x, 1, 1);
}

const tt_onnx_operator tt_onnx_attention_operators[] = {
    {"Gemm", 2, 3, "alpha beta transA transB", convert_multihead, .matches = ends_multihead},
    {"MatMul", 2, 2, "", convert_spelt_attention, .matches = ends_spelt_attention},
    {"Where", 3, 3, "", convert_guarded_softmax, .matches = ends_guarded_softmax},
    {"Attention", 3, 7,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     .convert = convert_attention},
    {0},
};
