/* Copies what the library gives into Java objects, as local references.
 *
 * A failure leaves an exception pending. While one is, each function does nothing and gives NULL,
 * so a caller makes all that it needs and checks once. */
#ifndef TTRAIN_JNI_RESULTS_H
#define TTRAIN_JNI_RESULTS_H

#include "classes.h"

#include <ttrain.h>

static inline bool has_failed(JNIEnv *env) {
    return (*env)->ExceptionCheck(env);
}

void throw_error(JNIEnv *env, ttrain_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Throws if no Java array can be that long. */
bool fits_array(JNIEnv *env, size_t count);

/* NULL for NULL. */
jstring new_string(JNIEnv *env, const char *text);
jstring new_text(JNIEnv *env, const char *text, size_t size); /* which may hold zeros */

jintArray new_tokens(JNIEnv *env, const int32_t *tokens, size_t count);
jobject new_generation(JNIEnv *env, const ttrain_generation *generation);

jobject new_report(JNIEnv *env, const ttrain_report *report);
jobject new_prediction(JNIEnv *env, const ttrain_predictions *batch, size_t row);
jobject new_output(JNIEnv *env, const ttrain_tensor *output, double loss);
jobject new_parameter(JNIEnv *env, const ttrain_parameter *parameter);

#endif
