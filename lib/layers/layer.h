/* Layers, which are what a spec names, and the builder through which they add nodes. A layer is one
 * row of the table that ends its file: its options, and a function that is called for every graph.
 *
 * Failure is sticky, as in graph/graph.h. Building stops at the first layer that fails, so a
 * layer's inputs are always real. */
#ifndef TT_LAYERS_LAYER_H
#define TT_LAYERS_LAYER_H

#include "base/options.h"
#include "graph/graph.h"
#include "layers/signature.h"

/* Operators know only row-major values. The layout says how such a value stands for the tensor that
 * PyTorch would have at this point; a layer asks for the one it wants, and gets a transposition
 * only where it differs. So a stack of convolutions stays channels-last throughout. */
typedef enum {
    TT_ROW_MAJOR,
    TT_CHANNELS_LAST /* axis 1 is stored last: the value [N, H, W, C] stands for [N, C, H, W] */
} tt_layout;

typedef struct {
    tt_value *value;
    tt_layout layout;
} tt_tensor;

typedef struct tt_layer tt_layer;

/* One for each graph. Its maker sets the first group of fields, and zeroes the rest. */
typedef struct {
    tt_graph *graph;
    tt_store *store; /* the model's parameters and buffers */
    int64_t rows;    /* in the batch */
    bool training;
    bool declaring; /* this is the model's first graph, which adds its states to the store */
    /* Optional: tt_limit_ids sets the limits of its inputs, whose tensors are `model_inputs`. */
    tt_signature *signature;
    const tt_tensor *model_inputs;
    const char **joins_rows; /* optional: gets the first layer that calls tt_note_joined_rows */

    /* Of the layer that is being built: see tt_begin_layer and tt_build_layer. */
    const tt_layer *layer;
    const tt_tensor *inputs;
    int input_count;
    const char *name;       /* in full; it names the layer's states and keys its random numbers */
    tt_strings shares_with; /* the layers whose states it uses, nearest first */
    const char *refused_option;
    unsigned named_axes; /* a bit for each that tt_resolve_dim has given */
    int own_states, shared_states;
    size_t new_parameters; /* elements that it has added to the store */

    bool *has_rows; /* tt_has_rows's answers, by id, for the first `traced` values */
    size_t traced;
} tt_builder;

#define TT_ANY_INPUT_COUNT 1024

/* For PyTorch's "inplace", which fills a bool that nothing reads: the planner decides that. */
#define TT_INPLACE_HELP "Has no effect: memory is reused wherever that is safe."

struct tt_layer {
    const char *type;    /* NULL ends a table */
    const char *summary; /* one sentence for the reference: what it does, with shapes */
    const tt_option *options;
    size_t options_size;
    int min_inputs, max_inputs;
    unsigned integer_inputs;   /* a bit for each input that may be TT_INT32; the rest are floats */
    bool takes_channels_first; /* rows of [channels, ...], which data is then arranged as */
    uint8_t variant;           /* tells apart the layers that share a `build` */
    /* `input` is the first of the builder's `inputs`, if there are any. */
    tt_tensor (*build)(tt_builder *builder, const void *options, tt_tensor input);
    /* Only for a layer that just moves or picks the elements of its one input: the axis of its
     * output that is this axis of its input, or -1 if that was cut, split or joined to another. */
    int (*follow_axis)(const void *options, const tt_shape *input, const tt_shape *output,
                       int axis);
};

/* These start a row. The `table` of options fills a `holder`. */
#define TT_LAYER(name, table, holder, function) \
    .type = (name), .options = (table), .options_size = sizeof(holder), .build = (function)
#define TT_ONE_INPUT_LAYER(...) TT_LAYER(__VA_ARGS__), .min_inputs = 1, .max_inputs = 1

/* Every layer, in the order of the reference page; NULL past the last. */
const tt_layer *tt_layer_at(size_t index);
const tt_layer *tt_find_layer(const char *type);           /* NULL if there is none */
bool tt_layer_is(const tt_layer *layer, const char *type); /* false for NULL */

/* These read the options of particular layers, for finding whether a loss is given probabilities.
 */
int tt_softmax_axis(const void *options, int rank); /* of softmax or log_softmax */
double tt_arithmetic_alpha(const void *options);    /* of add or sub */
bool tt_constant_is_one(const void *options);

/* Comes before tt_build_layer. It borrows the name. */
void tt_begin_layer(tt_builder *builder, const char *name);
tt_tensor tt_build_layer(tt_builder *builder, const tt_layer *layer, const void *options,
                         const tt_tensor *inputs, int input_count);

/* The shape as PyTorch and the user see it, batch included. */
tt_shape tt_tensor_shape(tt_tensor tensor);

tt_value *tt_in_layout(tt_builder *builder, tt_tensor tensor, tt_layout layout);

/* The layer's parameter or buffer of this description, whose name is local ("weight"). The first
 * graph adds it to the store and later ones find it there. */
tt_value *tt_layer_state(tt_builder *builder, const tt_state *description);

/* Has the data checked so that `ids` are from 0 to limit - 1, which operators then trust. */
void tt_limit_ids(tt_builder *builder, const tt_value *ids, int64_t limit);

/* Says that a row's result depends on the other rows, so that a batch cannot be run in parts. */
void tt_note_joined_rows(tt_builder *builder);

/* Fails the build with a message about `option`, or with NULL about the layer as a whole. */
tt_tensor tt_refuse(tt_builder *builder, const char *option, const char *format, ...)
    TT_PRINTF(3, 4);

/* `pattern` is what would fit, such as "[batch, channels, height, width]". */
tt_tensor tt_refuse_shape(tt_builder *builder, tt_tensor input, const char *pattern);

/* These refuse, and return false, when the check fails. */

bool tt_expect_rank(tt_builder *builder, tt_tensor input, int rank, const char *pattern);

/* For a size that follows from the input, but that a spec may give: `given` may be TT_UNSET. */
bool tt_expect_size(tt_builder *builder, const char *option, int64_t given, int64_t actual);

/* Turns a `dim` option, which may count from the end, into an axis below `rank`. */
bool tt_resolve_dim(tt_builder *builder, const char *option, int64_t dim, int rank, int *axis);

#endif
