#include "classes.h"

java_classes java;

/* Each of these does nothing once one has failed. */

static jclass find_class(JNIEnv *env, const char *name) {
    jclass local = (*env)->ExceptionCheck(env) ? NULL : (*env)->FindClass(env, name);
    if (!local)
        return NULL;
    jclass global = (*env)->NewGlobalRef(env, local);
    (*env)->DeleteLocalRef(env, local);
    return global;
}

static jmethodID find_method(JNIEnv *env, jclass type, const char *name, const char *signature) {
    return (*env)->ExceptionCheck(env) ? NULL : (*env)->GetMethodID(env, type, name, signature);
}

static jmethodID find_helper(JNIEnv *env, const char *name, const char *signature) {
    return (*env)->ExceptionCheck(env)
               ? NULL
               : (*env)->GetStaticMethodID(env, java.natives, name, signature);
}

static jfieldID find_field(JNIEnv *env, jclass type, const char *name, const char *signature) {
    return (*env)->ExceptionCheck(env) ? NULL : (*env)->GetFieldID(env, type, name, signature);
}

static java_class find_constructor(JNIEnv *env, const char *name, const char *signature) {
    jclass type = find_class(env, name);
    return (java_class){type, find_method(env, type, "<init>", signature)};
}

bool find_classes(JNIEnv *env) {
    java.string = find_class(env, "java/lang/String");
    java.natives = find_class(env, "ttrain/Native");
    java.tell = find_method(env, java.natives, "tell", "(" STRING "Z)V");
    java.deliver = find_helper(env, "deliver", "(" OBJECT OBJECT ")V");
    java.deliver_token = find_helper(env, "deliverToken", "(" OBJECT "I)V");
    java.ask = find_helper(env, "ask", "(" OBJECT ")Z");
    java.encode = find_helper(env, "encode", "(" STRING ")[B");
    java.decode = find_helper(env, "decode", "([B)" STRING);

    java.exception = find_constructor(env, "ttrain/TtrainException", "(I" STRING ")V");
    java.class_score = find_constructor(env, "ttrain/Report$ClassScore", "(" STRING "DDJ)V");
    java.target_score = find_constructor(env, "ttrain/Report$TargetScore", "(" STRING "DDD)V");
    java.report = find_constructor(env, "ttrain/Report",
                                   "(IIIJJJJJJDD[" STRING
                                   "[D[Lttrain/Report$ClassScore;[J[Lttrain/Report$TargetScore;)V");
    java.prediction =
        find_constructor(env, "ttrain/Prediction", "(J" STRING "[F[I[D[" STRING "[D)V");
    java.output = find_constructor(env, "ttrain/Output", "([F[JD)V");
    java.parameter = find_constructor(env, "ttrain/Parameter", "(" STRING "[JJZ)V");
    java.generation = find_constructor(env, "ttrain/Generation", "(I" STRING "[I[III)V");

    jclass tensor = find_class(env, "ttrain/Tensor");
    java.tensor.name = find_field(env, tensor, "name", STRING);
    java.tensor.dtype = find_field(env, tensor, "dtype", "I");
    java.tensor.elements = find_field(env, tensor, "elements", OBJECT);
    java.tensor.direct = find_field(env, tensor, "direct", "Z");
    java.tensor.count = find_field(env, tensor, "count", "I");
    java.tensor.shape = find_field(env, tensor, "shape", "[J");
    return !(*env)->ExceptionCheck(env);
}
