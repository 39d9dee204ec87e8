/* What the native methods share: the way to a model, and to a listener. */
#ifndef TTRAIN_JNI_NATIVES_H
#define TTRAIN_JNI_NATIVES_H

#include "arguments.h"

#define UNUSED __attribute__((unused))

/* A model's callbacks are set once, so they find the present call through this. */
typedef struct {
    ttrain_model *model;
    java_call *call;
} bound_model;

/* The local references that one callback may make. */
enum { CALLBACK_REFERENCES = 16 };

static inline void *pointer_of(jlong handle) {
    return (void *)(intptr_t)handle;
}

static inline ttrain_model *model_of(jlong handle) {
    return ((bound_model *)pointer_of(handle))->model;
}

static inline void begin(java_call *call, JNIEnv *env, jobject natives, jlong model) {
    bound_model *bound = pointer_of(model);
    *call = (java_call){.env = env, .natives = natives, .model = bound->model};
    bound->call = call;
}

/* Throws the library's error, if it gave one. */
static inline bool succeeded(java_call *call, ttrain_status status) {
    if (status)
        throw_error(call->env, status, "%s", call->error.message);
    return !has_failed(call->env);
}

static inline bool enter_callback(JNIEnv *env) {
    return !has_failed(env) && (*env)->PushLocalFrame(env, CALLBACK_REFERENCES) == JNI_OK;
}

/* Ends what enter_callback began. */
static inline void deliver(JNIEnv *env, jobject listener, jobject value) {
    if (value)
        (*env)->CallStaticVoidMethod(env, java.natives, java.deliver, listener, value);
    (*env)->PopLocalFrame(env, NULL);
}

/* text.c */
bool register_text_methods(JNIEnv *env);

#endif
