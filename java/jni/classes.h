/* The Java classes and members that native code uses. All are looked up once, as the library is
 * loaded, so that a jar which does not match fails there. ttrain.pro must keep each of them. */
#ifndef TTRAIN_JNI_CLASSES_H
#define TTRAIN_JNI_CLASSES_H

#include <jni.h>
#include <stdbool.h>

/* For signatures. */
#define STRING "Ljava/lang/String;"
#define OBJECT "Ljava/lang/Object;"
#define TENSOR "Lttrain/Tensor;"

typedef struct {
    jclass type;
    jmethodID constructor;
} java_class;

typedef struct {
    jclass natives, string;
    jmethodID tell, deliver, deliver_token, ask, encode, decode;
    java_class exception, report, class_score, target_score, prediction, output, parameter,
        generation;
    struct {
        jfieldID name, dtype, elements, direct, count, shape;
    } tensor;
} java_classes;

/* Constant after find_classes. */
extern java_classes java;

/* Leaves an exception pending if it fails. */
bool find_classes(JNIEnv *env);

#endif
