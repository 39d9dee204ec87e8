/* Tensors that outlive a step: weights, running statistics, an optimizer's moments. They live in a
 * store, outside any plan's arena, and every graph of a model refers to the same ones. */
#ifndef TT_GRAPH_STATE_H
#define TT_GRAPH_STATE_H

#include "base/dictionary.h"
#include "base/shape.h"
#include "base/shared.h"

typedef enum {
    TT_STATE_PARAMETER, /* saved with the weights, and trained unless frozen */
    TT_STATE_BUFFER,    /* saved with the weights */
    TT_STATE_OPTIMIZER, /* saved for resuming */
    TT_STATE_GRADIENT,  /* not saved: sums that last from a backward phase to an update */
    TT_STATE_CARRIED,   /* not saved: what a forward pass leaves for the next, as cached keys */
    TT_STATE_TRANSIENT  /* not saved: constants */
} tt_state_kind;

typedef enum {
    TT_FILL_CONSTANT, /* `scale` everywhere; the only fill for integers */
    TT_FILL_UNIFORM,  /* from -scale to scale */
    TT_FILL_NORMAL    /* with deviation `scale` */
} tt_fill_kind;

typedef struct {
    tt_fill_kind kind;
    double scale;
} tt_fill;

typedef struct {
    const char *name; /* as in PyTorch's state_dict */
    tt_state_kind kind;
    tt_dtype dtype;        /* as graphs and tt_state_read see it */
    tt_shape shape;        /* PyTorch's, which is what files and users see */
    unsigned growing_axes; /* a bit for each that is known to follow $classes or $vocab */
    /* If `permuted`, memory holds the tensor with its axes in `order`, as a kernel wants it. */
    bool permuted;
    tt_axes order;
    tt_fill fill;                  /* its initial value */
    int64_t zeros_from, zeros_end; /* except for these elements, such as a padding row */
    bool frozen;
    bool tuned; /* in a model with adapters or a base: it was changed before this run */
    const struct tt_adapter *adapter; /* that it has or is a factor of */

    /* Its memory, which it owns unless it `borrows` or has a `mapping`. */
    void *data;         /* NULL until it is allocated */
    tt_dtype storage;   /* `dtype`, or for a frozen parameter the compact type that its file had */
    tt_shared *mapping; /* a reference to the read-only file that `data` lies in */
    bool borrows;       /* `data` is another state's */
    bool known_finite;  /* see tt_state_has_non_finite */
    /* For a fixed parameter, the tensor of the model's base that it still equals; or else NULL. */
    const struct tt_named_array *origin;

    /* A copy in integers, which steps read in place of `data` while the state is fixed. Saves and
     * exports read `data`. The layout is that of compute/quantized.h. */
    struct {
        int bits; /* 0 for a state that is never quantised */
        size_t bytes;
        const void *data; /* NULL until it is made, and after any write to the state */
        bool is_owned;    /* or else it lies in a file that the model's base keeps open */
    } quantized;
    const char *input_gains; /* for that: the name of the weight of a norm that feeds it, or NULL */
    /* Since no step reads a quantised state's `data`, that may be one of these. */
    bool swaps_axes;   /* a mapped matrix, the other way round from what `permuted` says */
    bool lacks_floats; /* the quantised copy itself, which is all that its base has */
} tt_state;

/* A low-rank adapter (LoRA): a linear map's weight stays as it is, and acts as if it were
 * weight + scale * up down. The adapter and its two factors belong to the weight's store. */
typedef struct tt_adapter {
    const tt_state *weight; /* stored as [out, in] */
    tt_state *down, *up;    /* [rank, in] and [out, rank]: peft's lora_A and lora_B */
    float scale;
    double dropout; /* on the input of `down`, in training */
} tt_adapter;

/* A further name of a shared state: the one it has in a layer that is tied to it. */
typedef struct {
    const char *name;
    const tt_state *state;
} tt_state_alias;

/* Owns its states and their data, in the order they were added. Zeroed, it is empty. */
typedef struct {
    tt_arena arena;
    tt_state **states;
    size_t count;
    tt_dictionary names;
    tt_state **named; /* by a name's number: the first state that has it */
    tt_state_alias *aliases;
    size_t alias_count;
    bool may_grow;       /* its states' `growing_axes` may be shorter in a file that is loaded */
    double memory_limit; /* of the process, in bytes, which loading keeps to; 0 for none */
} tt_store;

/* Which of a store's states a file holds. */
typedef enum {
    TT_SELECT_WEIGHTS, /* parameters and buffers */
    TT_SELECT_MERGED,  /* the same, with adapters added into their weights and not apart */
    TT_SELECT_OPTIMIZER,
    TT_SELECT_CHANGED /* the weights, but for those that have an `origin` */
} tt_selection;

bool tt_selection_has(tt_selection selection, const tt_state *state);

/* Copies the description, name included, but for its memory. */
tt_state *tt_store_add(tt_store *store, const tt_state *description, tt_error *error);
bool tt_store_add_alias(tt_store *store, const char *name, const tt_state *state, tt_error *error);
tt_state *tt_store_find(const tt_store *store, const char *name);
void tt_store_free(tt_store *store);

/* Each state without memory takes that of the state of `from` with its name and shape, if any. */
void tt_store_take(tt_store *store, tt_store *from);

/* Whether only training has a use for it. */
static inline bool tt_state_serves_training(const tt_state *state) {
    return state->kind == TT_STATE_OPTIMIZER || state->kind == TT_STATE_GRADIENT;
}

static inline bool tt_state_is_adapted(const tt_state *state) {
    return state->adapter && state->adapter->weight == state;
}

static inline bool tt_state_is_factor(const tt_state *state) {
    return state->adapter && state->adapter->weight != state;
}

/* Whether no step changes it. A frozen buffer may still follow its layer's input. */
static inline bool tt_state_is_fixed(const tt_state *state) {
    return state->kind == TT_STATE_PARAMETER && state->frozen;
}

static inline bool tt_state_is_quantized(const tt_state *state) {
    return state->quantized.bits && tt_state_is_fixed(state);
}

/* The bytes of all its quantised copies, made or not. */
double tt_store_quantized_bytes(const tt_store *store);

/* For a use of the original values: refuses a state that `lacks_floats`, or a store with one. */
bool tt_state_require_floats(const tt_state *state, tt_error *error);
bool tt_store_require_floats(const tt_store *store, tt_error *error);

/* The same refusal for a tensor of this name. It returns false. */
bool tt_fail_without_floats(const char *name, tt_error *error);

/* Makes a state writable: gives it zeroed memory if it has none, or a copy of what it has mapped.
 */
bool tt_state_allocate(tt_state *state, tt_error *error);

/* Gives it zeroed memory of its own in `storage`, in place of what it had. Failure changes nothing.
 * Programs that were compiled before must be dropped. */
bool tt_state_reallocate(tt_state *state, tt_dtype storage, tt_error *error);

/* Whether it has memory that takes any value of its `dtype`. */
static inline bool tt_state_is_writable(const tt_state *state) {
    return state->data && !state->mapping && state->storage == state->dtype;
}

/* Points it at read-only bytes in its layout, and takes a reference to what holds them. */
void tt_state_map(tt_state *state, const void *data, tt_dtype storage, tt_shared *mapping);

/* Points a state without memory at that of `owner`, which must keep it for as long. */
void tt_state_borrow(tt_state *state, const tt_state *owner);

/* Leaves it as it was added, without memory. */
void tt_state_release(tt_state *state);

/* Sets the initial value, which depends on the seed and the state's name alone.
 * The state must be writable. */
void tt_state_initialize(tt_state *state, uint64_t seed);

tt_shape tt_state_stored_shape(const tt_state *state);
size_t tt_state_bytes(const tt_state *state);

/* What it takes of memory while steps run. With `to_come`, only what it has yet to be given. */
double tt_state_held_bytes(const tt_state *state, bool to_come);

/* Bytes to copy at once, which hold several rows even of a large transposed weight. */
enum { TT_STATE_PIECE = 1 << 18 };

/* Copy `count` elements from element `first` on, both counted in PyTorch's order, so that a file
 * can be streamed through a small buffer. */
void tt_state_read(const tt_state *state, size_t first, size_t count, void *to);

/* The same in the dtype of its storage. */
void tt_state_read_stored(const tt_state *state, size_t first, size_t count, void *to);
void tt_state_write(tt_state *state, size_t first, size_t count, const void *from);

/* Whether it holds NaN or an infinity, other than the -infinity of a mask: a buffer that is no
 * running statistic. A frozen parameter is scanned only once after each write. */
bool tt_state_has_non_finite(tt_state *state);

/* Adds an adapter's factors to the store, beside the weight: "fc.weight" gets "fc.lora_A.weight"
 * and "fc.lora_B.weight". `up` starts at 0, so a new adapter changes no result. */
bool tt_adapter_attach(tt_store *store, tt_state *weight, int64_t rank, double alpha,
                       double dropout, tt_error *error);

static inline const tt_state *tt_adapted_weight_or_self(const tt_state *state) {
    return state->adapter ? state->adapter->weight : state;
}

/* For a copy of a state: makes it adapted as the original is, through `adapter`, which must last as
 * long as the copy. */
static inline void tt_state_carry_adapter(tt_state *copy, tt_adapter *adapter) {
    if (!copy->adapter)
        return;
    *adapter = *copy->adapter;
    adapter->weight = copy;
    copy->adapter = adapter;
}

/* tt_state_read, with the adapter added in if the state is adapted. */
void tt_state_read_merged(const tt_state *state, size_t first, size_t count, void *to);

#endif
