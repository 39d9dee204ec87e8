/* What GrowthTests cannot ask of a JVM. */
#include <jni.h>
#include <malloc.h>
#include <stdlib.h>

JNIEXPORT jlong Java_GrowthTests_allocatedBytes(JNIEnv *env, jclass type);
JNIEXPORT jlong Java_GrowthTests_leakOneByte(JNIEnv *env, jclass type);

jlong Java_GrowthTests_allocatedBytes(JNIEnv *env, jclass type) {
    (void)env, (void)type;
    struct mallinfo2 heap = mallinfo2();
    return (jlong)heap.uordblks + (jlong)heap.hblkhd;
}

jlong Java_GrowthTests_leakOneByte(JNIEnv *env, jclass type) {
    (void)env, (void)type;
    return (jlong)malloc(1);
}
