/* The native methods of ttrain.Native, but for those of text.c. The Java side lets one call at a
 * time use an object, and never one that is freed.
 *
 * An exception from a listener stays pending while the library finishes, and silences the callbacks
 * that follow. It is the one that the caller sees. */
#include "natives.h"

#include <stdlib.h>
#include <string.h>

/* Callbacks */

static void tell(const bound_model *bound, const char *message, jboolean is_warning) {
    JNIEnv *env = bound->call->env;
    if (!enter_callback(env))
        return;
    jstring text = new_string(env, message);
    if (text)
        (*env)->CallVoidMethod(env, bound->call->natives, java.tell, text, is_warning);
    (*env)->PopLocalFrame(env, NULL);
}

static void on_warning(const char *message, void *context) {
    tell(context, message, JNI_TRUE);
}

static void on_note(const char *message, void *context) {
    tell(context, message, JNI_FALSE);
}

static void on_progress(const ttrain_report *report, void *context) {
    const java_call *call = context;
    if (call->listener && enter_callback(call->env))
        deliver(call->env, call->listener, new_report(call->env, report));
    if (has_failed(call->env))
        ttrain_cancel(call->model);
}

static void on_predictions(const ttrain_predictions *batch, void *context) {
    const java_call *call = context;
    for (size_t row = 0; row < batch->rows && enter_callback(call->env); row++)
        deliver(call->env, call->listener, new_prediction(call->env, batch, row));
}

/* Opening and freeing */

static jstring version(JNIEnv *env, jclass type UNUSED) {
    return new_string(env, ttrain_version());
}

static jlong open_data(JNIEnv *env, jclass type UNUSED, jstring path, jstring labels,
                       jint purpose) {
    java_call call = {.env = env};
    const char *file = read_string(&call, path);
    ttrain_data_options options = {.size = sizeof options,
                                   .labels = read_string(&call, labels),
                                   .purpose = (ttrain_purpose)purpose};
    ttrain_data *data = NULL;
    if (!has_failed(env))
        succeeded(&call, ttrain_data_open(&data, file, &options, &call.error));
    free_copies(&call);
    return (intptr_t)data;
}

static jlong copy_data(JNIEnv *env, jclass type UNUSED, jobjectArray tensors) {
    java_call call = {.env = env};
    size_t count;
    const ttrain_tensor *views = read_tensors(&call, tensors, &count);
    ttrain_data *data = NULL;
    if (!has_failed(env))
        succeeded(&call, ttrain_data_from_tensors(&data, views, count, &call.error));
    free_copies(&call);
    return (intptr_t)data;
}

static void free_data(JNIEnv *env UNUSED, jclass type UNUSED, jlong data) {
    ttrain_data_free(pointer_of(data));
}

static void free_model(JNIEnv *env UNUSED, jclass type UNUSED, jlong model) {
    ttrain_model_free(model_of(model));
    free(pointer_of(model));
}

static jlong open_model(JNIEnv *env, jobject natives, jstring path, jobject bytes,
                        jobjectArray overrides, jstring isa, jlong threads, jboolean last_weights,
                        jlong memory_limit, jstring init, jstring init_prefix, jobjectArray reinit,
                        jstring base) {
    bound_model *bound = calloc(1, sizeof *bound);
    if (!bound) {
        throw_error(env, TTRAIN_ERROR_MEMORY, "out of memory for a model");
        return 0;
    }
    jlong model = (intptr_t)bound;
    java_call call;
    begin(&call, env, natives, model);
    ttrain_model_options options = {.size = sizeof options,
                                    .threads = threads,
                                    .warn = on_warning,
                                    .inform = on_note,
                                    .context = bound,
                                    .last_weights = last_weights,
                                    .memory_limit = (uint64_t)memory_limit};
    options.overrides = read_strings(&call, overrides, &options.override_count);
    options.isa = read_string(&call, isa);
    options.init = read_string(&call, init);
    options.init_prefix = read_string(&call, init_prefix);
    options.reinit = read_strings(&call, reinit, &options.reinit_count);
    options.base = read_string(&call, base);
    const char *file = read_string(&call, path);
    ttrain_tensor view = path ? (ttrain_tensor){0} : read_tensor(&call, bytes);
    bool opened =
        !has_failed(env) &&
        succeeded(&call,
                  file ? ttrain_model_open(&bound->model, file, &options, &call.error)
                       : ttrain_model_open_memory(&bound->model, view.data, (size_t)view.shape[0],
                                                  &options, &call.error));
    free_copies(&call);
    if (opened)
        return model;
    ttrain_model_free(bound->model);
    free(bound);
    return 0;
}

/* Whole runs */

static void cancel(JNIEnv *env UNUSED, jclass type UNUSED, jlong model) {
    ttrain_cancel(model_of(model));
}

static jobject train(JNIEnv *env, jobject natives, jlong model, jlong data, jlong validation,
                     jdouble validation_share, jstring out, jdouble time_limit, jlong save_every,
                     jboolean resume, jboolean replace, jboolean extend, jdouble max_temperature,
                     jdouble min_battery, jboolean only_charging, jobject listener) {
    java_call call;
    begin(&call, env, natives, model);
    call.listener = listener;
    ttrain_train_options options = {.size = sizeof options,
                                    .out = read_string(&call, out),
                                    .validation = pointer_of(validation),
                                    .validation_share = validation_share,
                                    .time_limit = time_limit,
                                    .save_every = save_every,
                                    .resume = resume,
                                    .replace = replace,
                                    .extend = extend,
                                    .max_temperature = max_temperature,
                                    .min_battery = min_battery,
                                    .only_charging = only_charging,
                                    .progress = on_progress,
                                    .context = &call};
    const ttrain_report *report;
    bool done = !has_failed(env) && succeeded(&call, ttrain_train(call.model, pointer_of(data),
                                                                  &options, &report, &call.error));
    free_copies(&call);
    return done ? new_report(env, report) : NULL;
}

static jobject evaluate(JNIEnv *env, jobject natives, jlong model, jlong data) {
    java_call call;
    begin(&call, env, natives, model);
    const ttrain_report *report;
    bool done =
        succeeded(&call, ttrain_evaluate(call.model, pointer_of(data), &report, &call.error));
    return done ? new_report(env, report) : NULL;
}

static void predict(JNIEnv *env, jobject natives, jlong model, jlong data, jint top, jstring layer,
                    jobject listener) {
    java_call call;
    begin(&call, env, natives, model);
    call.listener = listener;
    ttrain_predict_options options = {.size = sizeof options,
                                      .layer = read_string(&call, layer),
                                      .top = (size_t)top,
                                      .receive = on_predictions,
                                      .context = &call};
    if (!has_failed(env))
        succeeded(&call, ttrain_predict(call.model, pointer_of(data), &options, &call.error));
    free_copies(&call);
}

typedef ttrain_status model_writer(ttrain_model *, const char *, bool, ttrain_error *);

static void write_model(JNIEnv *env, jobject natives, jlong model, jstring path, jboolean replace,
                        model_writer *writer) {
    java_call call;
    begin(&call, env, natives, model);
    const char *file = read_string(&call, path);
    if (!has_failed(env))
        succeeded(&call, writer(call.model, file, replace, &call.error));
    free_copies(&call);
}

static void save(JNIEnv *env, jobject natives, jlong model, jstring path, jboolean replace) {
    write_model(env, natives, model, path, replace, ttrain_save);
}

static void export(JNIEnv *env, jobject natives, jlong model, jstring path, jboolean replace) {
    write_model(env, natives, model, path, replace, ttrain_export);
}

/* The caller's loop */

static void set_training(JNIEnv *env UNUSED, jclass type UNUSED, jlong model, jboolean training) {
    ttrain_set_training(model_of(model), training);
}

static jobject forward(JNIEnv *env, jobject natives, jlong model, jobjectArray batch) {
    java_call call;
    begin(&call, env, natives, model);
    size_t count;
    const ttrain_tensor *views = read_tensors(&call, batch, &count);
    ttrain_tensor output;
    double loss;
    bool done = !has_failed(env) && succeeded(&call, ttrain_forward(call.model, views, count,
                                                                    &output, &loss, &call.error));
    free_copies(&call);
    return done ? new_output(env, &output, loss) : NULL;
}

static void backward(JNIEnv *env, jobject natives, jlong model, jobject gradient) {
    java_call call;
    begin(&call, env, natives, model);
    ttrain_tensor view = gradient ? read_tensor(&call, gradient) : (ttrain_tensor){0};
    if (!has_failed(env))
        succeeded(&call,
                  ttrain_backward(call.model, view.data, (size_t)view.shape[0], &call.error));
    free_copies(&call);
}

static void step(JNIEnv *env, jobject natives, jlong model) {
    java_call call;
    begin(&call, env, natives, model);
    succeeded(&call, ttrain_step(call.model, &call.error));
}

static void zero_gradients(JNIEnv *env UNUSED, jclass type UNUSED, jlong model) {
    ttrain_zero_gradients(model_of(model));
}

static void set_learning_rate(JNIEnv *env, jobject natives, jlong model, jdouble lr) {
    java_call call;
    begin(&call, env, natives, model);
    succeeded(&call, ttrain_set_learning_rate(call.model, lr, &call.error));
}

/* Parameters */

/* NULL past the last, or after a failure. */
static const ttrain_parameter *find_parameter(java_call *call, size_t index) {
    const ttrain_parameter *parameter;
    bool found = !has_failed(call->env) &&
                 succeeded(call, ttrain_parameter_at(call->model, index, &parameter, &call->error));
    return found ? parameter : NULL;
}

static jobject parameter_at(JNIEnv *env, jobject natives, jlong model, jint index) {
    java_call call;
    begin(&call, env, natives, model);
    const ttrain_parameter *parameter = find_parameter(&call, (size_t)index);
    return parameter ? new_parameter(env, parameter) : NULL;
}

/* A tied weight is listed under only one of its names, so the others are known by their size. */
static const ttrain_parameter *find_same_size(java_call *call, const char *name) {
    const ttrain_parameter *parameter;
    for (size_t i = 0; (parameter = find_parameter(call, i)); i++) {
        float *values = malloc(parameter->count * sizeof *values);
        bool fits = !ttrain_get_parameter(call->model, name, values, parameter->count, NULL);
        free(values);
        if (fits)
            break;
    }
    return parameter;
}

static jint parameter_count(JNIEnv *env, jobject natives, jlong model, jstring name) {
    java_call call;
    begin(&call, env, natives, model);
    const char *wanted = read_string(&call, name);
    const ttrain_parameter *parameter = find_parameter(&call, 0);
    for (size_t i = 1; parameter && strcmp(parameter->name, wanted) != 0; i++)
        parameter = find_parameter(&call, i);
    if (!parameter)
        parameter = find_same_size(&call, wanted);
    free_copies(&call);
    return parameter && fits_array(env, parameter->count) ? (jint)parameter->count : 0;
}

/* As Native.Transfer. */
enum { GET_PARAMETER, GET_GRADIENT, SET_PARAMETER, SET_GRADIENT };

static ttrain_status transfer_view(java_call *call, jint kind, const ttrain_tensor *view) {
    float *values = (float *)view->data;
    size_t count = (size_t)view->shape[0];
    switch (kind) {
    case GET_PARAMETER:
        return ttrain_get_parameter(call->model, view->name, values, count, &call->error);
    case GET_GRADIENT:
        return ttrain_get_gradient(call->model, view->name, values, count, &call->error);
    case SET_PARAMETER:
        return ttrain_set_parameter(call->model, view->name, values, count, &call->error);
    default:
        return ttrain_set_gradient(call->model, view->name, values, count, &call->error);
    }
}

static void transfer(JNIEnv *env, jobject natives, jlong model, jint kind, jobject values) {
    java_call call;
    begin(&call, env, natives, model);
    ttrain_tensor view = read_tensor(&call, values);
    if (!has_failed(env) && succeeded(&call, transfer_view(&call, kind, &view)) &&
        (kind == GET_PARAMETER || kind == GET_GRADIENT))
        write_back(&call, values, &view);
    free_copies(&call);
}

static const JNINativeMethod methods[] = {
    {"version", "()" STRING, version},
    {"openData", "(" STRING STRING "I)J", open_data},
    {"copyData", "([" TENSOR ")J", copy_data},
    {"freeData", "(J)V", free_data},
    {"openModel", "(" STRING TENSOR "[" STRING STRING "JZJ" STRING STRING "[" STRING STRING ")J",
     open_model},
    {"freeModel", "(J)V", free_model},
    {"cancel", "(J)V", cancel},
    {"train", "(JJJD" STRING "DJZZZDDZ" OBJECT ")Lttrain/Report;", train},
    {"evaluate", "(JJ)Lttrain/Report;", evaluate},
    {"predict", "(JJI" STRING OBJECT ")V", predict},
    {"save", "(J" STRING "Z)V", save},
    {"export", "(J" STRING "Z)V", export},
    {"setTraining", "(JZ)V", set_training},
    {"forward", "(J[" TENSOR ")Lttrain/Output;", forward},
    {"backward", "(J" TENSOR ")V", backward},
    {"step", "(J)V", step},
    {"zeroGradients", "(J)V", zero_gradients},
    {"setLearningRate", "(JD)V", set_learning_rate},
    {"parameterAt", "(JI)Lttrain/Parameter;", parameter_at},
    {"parameterCount", "(J" STRING ")I", parameter_count},
    {"transfer", "(JI" TENSOR ")V", transfer},
};

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved UNUSED) {
    JNIEnv *env;
    bool bound = (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) == JNI_OK && find_classes(env) &&
                 (*env)->RegisterNatives(env, java.natives, methods,
                                         sizeof methods / sizeof *methods) == JNI_OK &&
                 register_text_methods(env);
    return bound ? JNI_VERSION_1_6 : JNI_ERR;
}
