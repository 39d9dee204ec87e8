#include "results.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static jobject construct(JNIEnv *env, const java_class *class, ...) {
    if (has_failed(env))
        return NULL;
    va_list arguments;
    va_start(arguments, class);
    jobject object = (*env)->NewObjectV(env, class->type, class->constructor, arguments);
    va_end(arguments);
    return object;
}

void throw_error(JNIEnv *env, ttrain_status status, const char *format, ...) {
    ttrain_error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    jobject exception =
        construct(env, &java.exception, (jint)status, new_string(env, error.message));
    if (exception)
        (*env)->Throw(env, exception);
}

bool fits_array(JNIEnv *env, size_t count) {
    if (count > INT32_MAX)
        throw_error(env, TTRAIN_ERROR_UNSUPPORTED, "%zu elements do not fit a Java array", count);
    return !has_failed(env);
}

/* Defines a function that copies `count` values from `first` on, or none if `values` is NULL. */
#define DEFINE_NEW_ARRAY(name, type, Type)                                               \
    static jarray name(JNIEnv *env, const type *values, size_t first, size_t count) {    \
        count = values ? count : 0;                                                      \
        jarray array =                                                                   \
            fits_array(env, count) ? (*env)->New##Type##Array(env, (jsize)count) : NULL; \
        if (array && count)                                                              \
            (*env)->Set##Type##ArrayRegion(env, array, 0, (jsize)count, values + first); \
        return array;                                                                    \
    }

DEFINE_NEW_ARRAY(new_bytes, jbyte, Byte)
DEFINE_NEW_ARRAY(new_ints, jint, Int)
DEFINE_NEW_ARRAY(new_longs, jlong, Long)
DEFINE_NEW_ARRAY(new_floats, jfloat, Float)
DEFINE_NEW_ARRAY(new_doubles, jdouble, Double)

static jobjectArray new_objects(JNIEnv *env, jclass type, size_t count) {
    return fits_array(env, count) ? (*env)->NewObjectArray(env, (jsize)count, type, NULL) : NULL;
}

/* Gives up the reference to `element`. */
static void put_object(JNIEnv *env, jobjectArray array, size_t index, jobject element) {
    if (!has_failed(env))
        (*env)->SetObjectArrayElement(env, array, (jsize)index, element);
    (*env)->DeleteLocalRef(env, element);
}

jstring new_string(JNIEnv *env, const char *text) {
    return text ? new_text(env, text, strlen(text)) : NULL;
}

jstring new_text(JNIEnv *env, const char *text, size_t size) {
    jbyteArray bytes = new_bytes(env, (const jbyte *)text, 0, size);
    if (!bytes)
        return NULL;
    jstring string = (*env)->CallStaticObjectMethod(env, java.natives, java.decode, bytes);
    bool failed = has_failed(env);
    (*env)->DeleteLocalRef(env, bytes);
    return failed ? NULL : string;
}

static jobjectArray new_class_scores(JNIEnv *env, const ttrain_report *report) {
    size_t count = report->classes ? report->class_count : 0;
    jobjectArray scores = new_objects(env, java.class_score.type, count);
    for (size_t i = 0; i < count; i++) {
        const ttrain_class_score *score = &report->classes[i];
        jstring label = new_string(env, score->label);
        put_object(env, scores, i,
                   construct(env, &java.class_score, label, score->precision, score->recall,
                             (jlong)score->support));
        (*env)->DeleteLocalRef(env, label);
    }
    return scores;
}

static jobjectArray new_target_scores(JNIEnv *env, const ttrain_report *report) {
    size_t count = report->targets ? report->target_count : 0;
    jobjectArray scores = new_objects(env, java.target_score.type, count);
    for (size_t i = 0; i < count; i++) {
        const ttrain_target_score *score = &report->targets[i];
        jstring name = new_string(env, score->name);
        put_object(env, scores, i,
                   construct(env, &java.target_score, name, score->rmse, score->mae, score->r2));
        (*env)->DeleteLocalRef(env, name);
    }
    return scores;
}

jobject new_report(JNIEnv *env, const ttrain_report *report) {
    jobjectArray names = new_objects(env, java.string, report->metric_count);
    jdoubleArray values = names ? (*env)->NewDoubleArray(env, (jsize)report->metric_count) : NULL;
    for (size_t i = 0; i < report->metric_count && !has_failed(env); i++) {
        (*env)->SetDoubleArrayRegion(env, values, (jsize)i, 1, &report->metrics[i].value);
        put_object(env, names, i, new_string(env, report->metrics[i].name));
    }
    return construct(
        env, &java.report, (jint)report->event, (jint)report->ending, (jint)report->pause,
        (jlong)report->step, (jlong)report->total_steps, (jlong)report->epoch,
        (jlong)report->total_epochs, (jlong)report->best_epoch, (jlong)report->rows,
        report->seconds, report->lr, names, values, new_class_scores(env, report),
        new_longs(env, report->confusion, 0, report->class_count * report->class_count),
        new_target_scores(env, report));
}

jobject new_prediction(JNIEnv *env, const ttrain_predictions *batch, size_t row) {
    size_t outputs = batch->outputs_per_row, classes = batch->classes ? batch->classes_per_row : 0;
    jobjectArray labels = new_objects(env, java.string, classes);
    for (size_t i = 0; batch->labels && i < classes; i++) {
        int32_t class = batch->classes[row * classes + i];
        if (class >= 0)
            put_object(env, labels, i, new_string(env, batch->labels[class]));
    }
    return construct(env, &java.prediction, (jlong)batch->first_row + (jlong)row,
                     new_string(env, batch->row_names ? batch->row_names[row] : NULL),
                     new_floats(env, batch->outputs, row * outputs, outputs),
                     new_ints(env, batch->classes, row * classes, classes),
                     new_doubles(env, batch->probabilities, row * classes, classes), labels,
                     new_doubles(env, batch->values, row * outputs, outputs));
}

jobject new_output(JNIEnv *env, const ttrain_tensor *output, double loss) {
    size_t count = 1;
    for (int32_t axis = 0; axis < output->rank; axis++)
        count *= (size_t)output->shape[axis];
    return construct(env, &java.output, new_floats(env, output->data, 0, count),
                     new_longs(env, output->shape, 0, (size_t)output->rank), loss);
}

jobject new_parameter(JNIEnv *env, const ttrain_parameter *parameter) {
    return construct(env, &java.parameter, new_string(env, parameter->name),
                     new_longs(env, parameter->shape, 0, (size_t)parameter->rank),
                     (jlong)parameter->count, (jboolean)parameter->trains);
}

jintArray new_tokens(JNIEnv *env, const int32_t *tokens, size_t count) {
    return new_ints(env, tokens, 0, count);
}

jobject new_generation(JNIEnv *env, const ttrain_generation *generation) {
    return construct(env, &java.generation, (jint)generation->ending,
                     new_text(env, generation->text, generation->text_size),
                     new_tokens(env, generation->prompt_tokens, generation->prompt_token_count),
                     new_tokens(env, generation->tokens, generation->token_count),
                     (jint)generation->reused_tokens, (jint)generation->dropped_messages);
}
