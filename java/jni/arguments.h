/* Turns Java arguments into what ttrain.h takes. The copies belong to the call, until free_copies.
 * Failures are as in results.h: read all, then check has_failed once. */
#ifndef TTRAIN_JNI_ARGUMENTS_H
#define TTRAIN_JNI_ARGUMENTS_H

#include "results.h"

/* One native method's call. */
typedef struct {
    JNIEnv *env;
    jobject natives;  /* has the model's listeners; NULL without a model */
    jobject listener; /* of this call's reports or predictions */
    ttrain_model *model;
    struct copy *copies;
    ttrain_error error;
} java_call;

void *allocate(java_call *call, size_t count, size_t size);
void free_copies(java_call *call);

/* NULL for null. */
const char *read_string(java_call *call, jstring string);
const char *const *read_strings(java_call *call, jobjectArray strings, size_t *count);

/* An array's elements are copied, and a direct buffer's are used in place. */
ttrain_tensor read_tensor(java_call *call, jobject tensor);
const ttrain_tensor *read_tensors(java_call *call, jobjectArray tensors, size_t *count);

/* Makes what was written to a float tensor's view show in its array. */
void write_back(java_call *call, jobject tensor, const ttrain_tensor *view);

#endif
