/* The native methods for text. An exception from a listener ends the text, and is the one that the
 * caller sees. */
#include "natives.h"

#include <string.h>

typedef struct {
    JNIEnv *env;
    jobject on_text, on_token, stop; /* the first two may be NULL */
} text_listeners;

static bool on_text(const char *text, size_t size, void *context) {
    const text_listeners *listeners = context;
    JNIEnv *env = listeners->env;
    if (enter_callback(env))
        deliver(env, listeners->on_text, new_text(env, text, size));
    return !has_failed(env);
}

static bool on_token(int32_t token, void *context) {
    const text_listeners *listeners = context;
    JNIEnv *env = listeners->env;
    if (!has_failed(env))
        (*env)->CallStaticVoidMethod(env, java.natives, java.deliver_token, listeners->on_token,
                                     token);
    return !has_failed(env);
}

static bool should_stop(void *context) {
    const text_listeners *listeners = context;
    JNIEnv *env = listeners->env;
    bool stops = has_failed(env) ||
                 (*env)->CallStaticBooleanMethod(env, java.natives, java.ask, listeners->stop);
    return has_failed(env) || stops;
}

/* NULL and 0 for null. */
static const int32_t *read_tokens(java_call *call, jobject tensor, size_t *count) {
    ttrain_tensor view = tensor ? read_tensor(call, tensor) : (ttrain_tensor){0};
    *count = (size_t)view.shape[0];
    return view.data;
}

static ttrain_status answer_chat(java_call *call, jobjectArray chat,
                                 const ttrain_generate_options *options) {
    size_t count;
    const char *const *fields = read_strings(call, chat, &count);
    ttrain_message *messages = allocate(call, count / 2, sizeof *messages);
    if (!messages)
        return TTRAIN_OK; /* an exception is pending */
    for (size_t i = 0; i < count / 2; i++)
        messages[i] = (ttrain_message){fields[2 * i], fields[2 * i + 1]};
    return ttrain_chat(call->model, messages, count / 2, options, &call->error);
}

static jobject generate(JNIEnv *env, jobject natives, jlong model, jstring prompt, jobject tokens,
                        jobjectArray chat, jlong length, jdouble temperature, jlong top_k,
                        jdouble top_p, jdouble penalty, jboolean has_seed, jlong seed,
                        jobject stop_tokens, jobject text_listener, jobject token_listener,
                        jobject stop) {
    java_call call;
    begin(&call, env, natives, model);
    const ttrain_generation *result;
    ttrain_generate_options options = {
        .size = sizeof options,
        .length = length,
        .seed = (uint64_t)seed,
        .receive_text = text_listener ? on_text : NULL,
        .receive_token = token_listener ? on_token : NULL,
        .should_stop = should_stop,
        .context = &(text_listeners){env, text_listener, token_listener, stop},
        .result = &result,
    };
    succeeded(&call, ttrain_suggest_sampling(call.model, &options, &call.error));
    /* These would mean nothing to a model that takes the likeliest. */
    if (options.temperature == 0 && (top_k >= 0 || top_p >= 0 || has_seed))
        options.temperature = 1;
    options.temperature = temperature < 0 ? options.temperature : temperature;
    options.top_k = top_k < 0 ? options.top_k : top_k;
    options.top_p = top_p < 0 ? options.top_p : top_p;
    options.repetition_penalty = penalty < 0 ? options.repetition_penalty : penalty;
    options.prompt = read_string(&call, prompt);
    options.tokens = read_tokens(&call, tokens, &options.token_count);
    options.stop_tokens = read_tokens(&call, stop_tokens, &options.stop_token_count);
    bool done = !has_failed(env) &&
                succeeded(&call, chat ? answer_chat(&call, chat, &options)
                                      : ttrain_generate(call.model, &options, &call.error));
    free_copies(&call);
    return done ? new_generation(env, result) : NULL;
}

static void forget_chat(JNIEnv *env UNUSED, jclass type UNUSED, jlong model) {
    ttrain_forget_chat(model_of(model));
}

static jintArray encode_text(JNIEnv *env, jobject natives, jlong model, jstring string,
                             jboolean special) {
    java_call call;
    begin(&call, env, natives, model);
    const char *text = read_string(&call, string);
    const int32_t *tokens;
    size_t count;
    bool done = text && succeeded(&call, ttrain_encode_text(call.model, text, strlen(text), special,
                                                            &tokens, &count, &call.error));
    free_copies(&call);
    return done ? new_tokens(env, tokens, count) : NULL;
}

static jstring decode_tokens(JNIEnv *env, jobject natives, jlong model, jobject ids,
                             jboolean special) {
    java_call call;
    begin(&call, env, natives, model);
    size_t count, size;
    const int32_t *tokens = read_tokens(&call, ids, &count);
    const char *text;
    bool done = !has_failed(env) &&
                succeeded(&call, ttrain_decode_tokens(call.model, tokens, count, special, &text,
                                                      &size, &call.error));
    free_copies(&call);
    return done ? new_text(env, text, size) : NULL;
}

static const JNINativeMethod text_methods[] = {
    {"generate",
     "(J" STRING TENSOR "[" STRING "JDJDDZJ" TENSOR OBJECT OBJECT OBJECT ")Lttrain/Generation;",
     generate},
    {"forgetChat", "(J)V", forget_chat},
    {"encodeText", "(J" STRING "Z)[I", encode_text},
    {"decodeTokens", "(J" TENSOR "Z)" STRING, decode_tokens},
};

bool register_text_methods(JNIEnv *env) {
    return (*env)->RegisterNatives(env, java.natives, text_methods,
                                   sizeof text_methods / sizeof *text_methods) == JNI_OK;
}
