/* Defines what the rest of the library calls of the files in left_out.txt. A request for something
 * that is left out is refused at its first call here, so the calls after that are never made. */
#include "checkpoint/base.h"
#include "checkpoint/record.h"
#include "compute/backend.h"
#include "data/arrays/fields.h"
#include "data/readers.h"
#include "format/pytorch.h"
#include "infer/predict.h"
#include "io/encoding.h"
#include "model/quantization.h"
#include "ops/packed.h"
#include "ops/quantized.h"
#include "ops/sampled_softmax.h"
#include "passes/pieces.h"
#include "session/call.h"
#include "session/init.h"
#include "session/memory.h"
#include "session/model.h"
#include "session/packed_rows.h"
#include "session/quantize.h"
#include "spec/document.h"
#include "train/own_loop.h"
#include "weights/adapter_settings.h"
#include "weights/growth.h"
#include "weights/quantize.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LEFT_OUT " is left out of this build (TTRAIN_PREDICT_ONLY)"

static bool fail_left_out(const char *what, tt_error *error) {
    return tt_fail(TT_ERROR_OR_SPARE(error), TTRAIN_ERROR_UNSUPPORTED, "%s" LEFT_OUT, what);
}

/* ---- Functions of ttrain.h ---- */

#define REFUSED_FUNCTION(name, ...)                        \
    ttrain_status name(ttrain_model *model, __VA_ARGS__) { \
        (void)fail_left_out(#name, error);                 \
        return TTRAIN_ERROR_UNSUPPORTED;                   \
    }

REFUSED_FUNCTION(ttrain_train, ttrain_data *data, const ttrain_train_options *options,
                 const ttrain_report **report, ttrain_error *error)
REFUSED_FUNCTION(ttrain_evaluate, ttrain_data *data, const ttrain_report **report,
                 ttrain_error *error)
REFUSED_FUNCTION(ttrain_generate, const ttrain_generate_options *options, ttrain_error *error)
REFUSED_FUNCTION(ttrain_suggest_sampling, ttrain_generate_options *options, ttrain_error *error)
REFUSED_FUNCTION(ttrain_chat, const ttrain_message *messages, size_t count,
                 const ttrain_generate_options *options, ttrain_error *error)
REFUSED_FUNCTION(ttrain_encode_text, const char *text, size_t size, bool special,
                 const int32_t **tokens, size_t *count, ttrain_error *error)
REFUSED_FUNCTION(ttrain_decode_tokens, const int32_t *tokens, size_t count, bool special,
                 const char **text, size_t *size, ttrain_error *error)
REFUSED_FUNCTION(ttrain_save, const char *path, bool replace, ttrain_error *error)
REFUSED_FUNCTION(ttrain_export, const char *path, bool replace, ttrain_error *error)
REFUSED_FUNCTION(ttrain_backward, const float *gradient, size_t count, ttrain_error *error)
REFUSED_FUNCTION(ttrain_step, ttrain_error *error)
REFUSED_FUNCTION(ttrain_set_learning_rate, double lr, ttrain_error *error)
REFUSED_FUNCTION(ttrain_get_gradient, const char *name, float *values, size_t count,
                 ttrain_error *error)
REFUSED_FUNCTION(ttrain_set_gradient, const char *name, const float *values, size_t count,
                 ttrain_error *error)

void ttrain_zero_gradients(ttrain_model *model) {
}

/* ---- Training ---- */

/* Checkpoints have an optimizer and a schedule, which are passed over. */
bool tt_optimizer_read(const cJSON *object, tt_optimizer_settings *settings, tt_arena *arena,
                       tt_error *error) {
    return true;
}

bool tt_schedule_read(const cJSON *object, tt_schedule_settings *settings, tt_arena *arena,
                      tt_error *error) {
    return true;
}

bool tt_loop_forward(ttrain_model *model, ttrain_tensor *output, double *loss, tt_error *error) {
    return fail_left_out("training mode", error);
}

void tt_loop_end(ttrain_model *model) {
}

bool tt_program_add_loss(tt_program *program, tt_assembly *assembly, tt_value *output,
                         tt_error *error) {
    return fail_left_out("computing a loss", error);
}

void tt_program_optimize_training(tt_program *program, const tt_spec *spec,
                                  const tt_compute *compute, size_t budget) {
}

const tt_node *tt_sample_loss(tt_graph *graph, const tt_node *loss) {
    return loss;
}

/* Only validation asks which rows were trained on. */
bool tt_trained_rows_read(tt_trained_rows *rows, tt_checkpoint *checkpoint, tt_error *error) {
    return true;
}

/* Only an exported adapter needs the marks. */
bool tt_adapter_mark_tuned(tt_checkpoint *checkpoint, tt_store *store, tt_error *error) {
    return true;
}

bool tt_store_grow(tt_store *store, const tt_store *old, tt_error *error) {
    return fail_left_out("adding items or classes", error);
}

bool tt_state_grow(tt_state *state, const tt_array *old, tt_error *error) {
    return tt_store_grow(NULL, NULL, error);
}

bool tt_state_outgrew(const tt_store *store, const tt_state *state, const tt_shape *old) {
    return false;
}

/* ---- Generation ---- */

void ttrain_forget_chat(ttrain_model *model) {
}

tt_value *tt_cut_into_pieces(tt_graph *graph, const tt_pieces *pieces, tt_value **input,
                             tt_value *output) {
    return output;
}

/* ---- Options ---- */

cJSON *tt_document_parse(const char *text, size_t length, tt_error *error) {
    (void)fail_left_out("opening anything but a checkpoint", error);
    return NULL;
}

/* Such a file is then refused as any other that is no checkpoint, without advice. */
bool tt_check_not_pytorch(const tt_file *file, const char *path, tt_wanted_format wanted,
                          tt_error *error) {
    return true;
}

bool tt_init_take_options(tt_init *init, const ttrain_model_options *options, tt_arena *arena,
                          tt_error *error) {
    return tt_init_open(init, error);
}

bool tt_init_open(tt_init *init, tt_error *error) {
    return fail_left_out("starting from other weights (init, reinit)", error);
}

bool tt_init_load(tt_init *init, tt_instance *candidate, bool trains, tt_error *error) {
    return tt_init_open(init, error);
}

bool tt_weights_measure(const tt_safetensors *file, const tt_weights_rules *rules,
                        const tt_store *store, int64_t *found, tt_error *error) {
    return tt_init_open(NULL, error);
}

void tt_init_close(tt_init *init) {
}

/* A run that stands alone opens, since arrays and tensors need no tokenizer. */
bool tt_checkpoint_give_base(tt_checkpoint *checkpoint, const ttrain_model_options *options,
                             tt_hub_folder **base, tt_error *error) {
    return !checkpoint->needs_base || tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                                              "%s: reading a run's base" LEFT_OUT
                                              "; export it as a .ttrain file, which stands alone",
                                              checkpoint->path);
}

bool tt_checkpoint_whole_tensors(tt_checkpoint *checkpoint, const char *member,
                                 tt_safetensors *tensors, tt_error *error) {
    return tt_checkpoint_tensors(checkpoint, member, tensors, error);
}

bool tt_hub_folder_check(const tt_hub_folder *folder, tt_error *error) {
    return true;
}

/* A folder is then refused as any other file that is no checkpoint. */
bool tt_hub_locate(const char *name, tt_arena *arena, const char **path, tt_error *error) {
    return true;
}

bool tt_model_open_published(ttrain_model *model, const ttrain_model_options *options,
                             tt_error *error) {
    return false;
}

bool tt_model_take_form(ttrain_model *model, tt_model_form form, tt_error *error) {
    return true;
}

void tt_hub_folder_close(tt_hub_folder *folder) {
}

bool tt_budget_begin(tt_memory_budget *budget, tt_error *error) {
    return fail_left_out("the option memory_limit", error);
}

void tt_budget_add_data(tt_memory_budget *budget, const tt_dataset *dataset, tt_purpose purpose,
                        bool validates) {
}

bool tt_budget_must_release_data(const tt_memory_budget *budget, tt_purpose purpose,
                                 size_t arena_bytes) {
    return false;
}

tt_program *tt_compile_within_budget(tt_memory_budget *budget, tt_program_request request,
                                     bool may_split, tt_error *error) {
    (void)tt_budget_begin(budget, error);
    return NULL;
}

bool tt_output_file_check(const char *path, bool replace, tt_error *error) {
    return fail_left_out("the option out", error);
}

tt_replacement *tt_output_file_begin(const char *path, const tt_shape *shape, tt_error *error) {
    (void)tt_output_file_check(path, false, error);
    return NULL;
}

const tt_integer_kernels *tt_integer_find(const tt_kernels *kernels) {
    return NULL;
}

tt_backend *tt_openblas_open(int threads, tt_error *error) {
    (void)fail_left_out("OpenBLAS", error);
    return NULL;
}

/* ---- Quantised weights ---- */

bool tt_choose_quantized(tt_network *network, tt_graph *graph, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "%s: quantize" LEFT_OUT "; for floats, give the override quantize=none",
                   network->spec->file);
}

size_t tt_quantized_arena_budget(const tt_network *network, size_t arena_bytes) {
    return 0;
}

bool tt_quantize_weights(const tt_session *session, const tt_store *store, tt_error *error) {
    return true;
}

void tt_drop_copies_scaled_by(const tt_state *norm, const tt_store *store) {
}

void tt_quantized_row(const tt_compute *compute, float *to, const tt_quantized *weight,
                      size_t row) {
}

size_t tt_quantized_scratch(const tt_compute *compute, const tt_quantized_problem *problem) {
    return 0;
}

void tt_quantized_multiply(const tt_compute *compute, const tt_quantized_problem *problem,
                           void *scratch) {
}

/* ---- Rows of mixed length, which no reader of this build has ---- */

bool tt_measure_packed_rows(const ttrain_data *data, const tt_subset *subset, size_t batch_size,
                            tt_packed_request *request, tt_error *error) {
    return false;
}

tt_program *tt_pack_part(tt_program *whole, tt_program *shorter, const tt_dataset *dataset,
                         const size_t *batch, size_t first, size_t end) {
    return NULL;
}

bool tt_choose_capacities(tt_program *program, tt_network *network, tt_error *error) {
    return false;
}

bool tt_list_packed_axes(tt_program *program, tt_error *error) {
    return false;
}

void tt_check_packed_layer(tt_builder *builder, const tt_node *before, tt_tensor output) {
}

tt_value *tt_look_up_positions(tt_graph *graph, const tt_packing *packing, tt_value *table,
                               int64_t offset) {
    return table;
}

tt_value *tt_pool_packed(tt_graph *graph, tt_value *x, tt_row_summary summary) {
    return x;
}

/* ---- Data ---- */

static bool fail_without_reader(const tt_dataset *dataset, const char *kind, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "%s: the reader of \"%s\" data" LEFT_OUT "; give arrays or tensors",
                   dataset->path, kind);
}

static bool refuse_to_load(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    return fail_without_reader(dataset, dataset->reader->name, error);
}

static tt_data_claim claim_nothing(const tt_dataset *dataset) {
    return TT_CLAIM_NONE;
}

static tt_data_claim claim_any_folder(const tt_dataset *dataset) {
    return dataset->is_folder ? TT_CLAIM_BY_FILE : TT_CLAIM_NONE;
}

static tt_data_claim claim_anything_else(const tt_dataset *dataset) {
    return TT_CLAIM_BY_DEFAULT;
}

/* These keep their names, since a model that was fitted to one can still be fed arrays. */
#define REFUSING_READER(kind, ...)       \
    const tt_reader tt_reader_##kind = { \
        .name = #kind, .state_size = 1, .load = refuse_to_load, __VA_ARGS__}

REFUSING_READER(table, .claim = claim_anything_else, .encodes_inputs = true);
REFUSING_READER(text, .claim = claim_nothing);
REFUSING_READER(images, .claim = claim_any_folder, .takes_several_paths = true);
REFUSING_READER(events, .claim = claim_nothing);
REFUSING_READER(tokens, .claim = claim_nothing);

tt_source *tt_table_as_source(tt_dataset *dataset, tt_error *error) {
    (void)fail_without_reader(dataset, "table", error);
    return NULL;
}

/* Only text is decoded, and its reader is about to refuse it. */
bool tt_decode(const tt_file *file, const char *encoding, tt_file *decoded, tt_error *error) {
    return true;
}

bool tt_measure_arrays(const tt_dataset *dataset, tt_data_size size, int64_t *value,
                       tt_error *error) {
    return fail_left_out("taking a model's sizes from data", error);
}

bool tt_split_arrays(tt_dataset *dataset, const tt_feed *inputs, int input_count, tt_error *error) {
    return fail_left_out("training", error);
}

#pragma GCC diagnostic pop
