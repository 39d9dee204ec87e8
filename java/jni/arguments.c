#include "arguments.h"

#include <stdlib.h>

struct copy {
    struct copy *next;
    max_align_t bytes[];
};

void *allocate(java_call *call, size_t count, size_t size) {
    if (has_failed(call->env))
        return NULL;
    bool fits = count <= (SIZE_MAX - sizeof(struct copy)) / size;
    struct copy *copy = fits ? malloc(sizeof *copy + count * size) : NULL;
    if (!copy) {
        throw_error(call->env, TTRAIN_ERROR_MEMORY, "out of memory for a copy of %zu elements",
                    count);
        return NULL;
    }
    copy->next = call->copies;
    call->copies = copy;
    return copy->bytes;
}

void free_copies(java_call *call) {
    while (call->copies) {
        struct copy *next = call->copies->next;
        free(call->copies);
        call->copies = next;
    }
}

const char *read_string(java_call *call, jstring string) {
    JNIEnv *env = call->env;
    if (!string || has_failed(env))
        return NULL;
    jbyteArray bytes = (*env)->CallStaticObjectMethod(env, java.natives, java.encode, string);
    if (has_failed(env))
        return NULL;
    jsize length = (*env)->GetArrayLength(env, bytes);
    char *text = allocate(call, (size_t)length + 1, 1);
    if (text) {
        (*env)->GetByteArrayRegion(env, bytes, 0, length, (jbyte *)text);
        text[length] = '\0';
    }
    (*env)->DeleteLocalRef(env, bytes);
    return text;
}

static size_t length_of(JNIEnv *env, jarray array) {
    return has_failed(env) ? 0 : (size_t)(*env)->GetArrayLength(env, array);
}

const char *const *read_strings(java_call *call, jobjectArray strings, size_t *count) {
    JNIEnv *env = call->env;
    *count = length_of(env, strings);
    const char **texts = allocate(call, *count, sizeof *texts);
    for (size_t i = 0; texts && i < *count && !has_failed(env); i++) {
        jstring string = (*env)->GetObjectArrayElement(env, strings, (jsize)i);
        texts[i] = read_string(call, string);
        (*env)->DeleteLocalRef(env, string);
    }
    return texts;
}

static size_t element_size(ttrain_dtype dtype) {
    if (dtype == TTRAIN_UINT8)
        return 1;
    return dtype == TTRAIN_INT64 ? 8 : 4;
}

/* Not pinned in place of the copy: that would hold up the collector for a whole step. */
static const void *copy_array(java_call *call, jarray array, ttrain_dtype dtype, jsize count) {
    JNIEnv *env = call->env;
    void *copy = allocate(call, (size_t)count, element_size(dtype));
    if (!copy)
        return NULL;
    if (dtype == TTRAIN_FLOAT32)
        (*env)->GetFloatArrayRegion(env, array, 0, count, copy);
    else if (dtype == TTRAIN_INT32)
        (*env)->GetIntArrayRegion(env, array, 0, count, copy);
    else if (dtype == TTRAIN_INT64)
        (*env)->GetLongArrayRegion(env, array, 0, count, copy);
    else
        (*env)->GetByteArrayRegion(env, array, 0, count, copy);
    return copy;
}

static const void *locate_buffer(JNIEnv *env, jobject buffer, const ttrain_tensor *view) {
    const void *address = (*env)->GetDirectBufferAddress(env, buffer);
    size_t size = element_size(view->dtype);
    if (!address)
        throw_error(env, TTRAIN_ERROR_USAGE, "\"%s\": the buffer has no address", view->name);
    else if ((uintptr_t)address % size)
        throw_error(env, TTRAIN_ERROR_USAGE,
                    "\"%s\": the buffer does not start at a multiple of %zu bytes", view->name,
                    size);
    return address;
}

ttrain_tensor read_tensor(java_call *call, jobject tensor) {
    JNIEnv *env = call->env;
    ttrain_tensor view = {0};
    if (has_failed(env) || (*env)->PushLocalFrame(env, 8) != JNI_OK)
        return view;
    jobject elements = (*env)->GetObjectField(env, tensor, java.tensor.elements);
    jlongArray shape = (*env)->GetObjectField(env, tensor, java.tensor.shape);
    bool direct = (*env)->GetBooleanField(env, tensor, java.tensor.direct);
    jsize count = (*env)->GetIntField(env, tensor, java.tensor.count);
    view.dtype = (ttrain_dtype)(*env)->GetIntField(env, tensor, java.tensor.dtype);
    view.rank = (*env)->GetArrayLength(env, shape);
    (*env)->GetLongArrayRegion(env, shape, 0, view.rank, view.shape);
    view.name = read_string(call, (*env)->GetObjectField(env, tensor, java.tensor.name));
    if (view.name)
        view.data = direct ? locate_buffer(env, elements, &view)
                           : copy_array(call, elements, view.dtype, count);
    (*env)->PopLocalFrame(env, NULL);
    return view;
}

const ttrain_tensor *read_tensors(java_call *call, jobjectArray tensors, size_t *count) {
    JNIEnv *env = call->env;
    *count = length_of(env, tensors);
    ttrain_tensor *views = allocate(call, *count, sizeof *views);
    for (size_t i = 0; views && i < *count && !has_failed(env); i++) {
        jobject tensor = (*env)->GetObjectArrayElement(env, tensors, (jsize)i);
        views[i] = read_tensor(call, tensor);
        (*env)->DeleteLocalRef(env, tensor);
    }
    return views;
}

void write_back(java_call *call, jobject tensor, const ttrain_tensor *view) {
    JNIEnv *env = call->env;
    if (has_failed(env) || (*env)->GetBooleanField(env, tensor, java.tensor.direct))
        return;
    jfloatArray array = (*env)->GetObjectField(env, tensor, java.tensor.elements);
    (*env)->SetFloatArrayRegion(env, array, 0, (*env)->GetArrayLength(env, array), view->data);
}
