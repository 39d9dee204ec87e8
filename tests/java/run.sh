#!/bin/sh
# Runs Java tests on one build of the native library.
#
#   run.sh JAVA_BUILD LIBRARY_FOLDER CLASS...
set -eu

build=$1 library=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

exported=$(nm -D --defined-only "$library/libttrain_jni.so" | awk '{print $3}')
if [ "$exported" != JNI_OnLoad ]; then
    echo "$library/libttrain_jni.so should export only JNI_OnLoad, not: $exported" >&2
    exit 1
fi

# glibc fills what is freed, so that a use after free shows. Its spare arenas and thread stacks would
# blur the measure of growth, and so would the VM's compiler.
export GLIBC_TUNABLES=glibc.malloc.perturb=165:glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0

# The tests print only their "ok" lines, so any other is a failure or a warning.
status=0
LC_ALL=C.UTF-8 timeout 600 "${JAVA:-java}" -Xcheck:jni -Xint -XX:+UseSerialGC \
    -XX:ErrorFile="$build/crash.log" -Djava.io.tmpdir="$work" -Djava.library.path="$library:$build" \
    -cp "$build/ttrain.jar:$build/tests" Tests "$@" >"$work/log" 2>&1 || status=$?
if grep -v -e '^ok ' -e '^Picked up ' "$work/log" >&2 || [ $status -ne 0 ]; then
    echo "The Java tests failed on $library, with status $status" >&2
    exit 1
fi
echo "$(grep -c '^ok ' "$work/log") Java tests passed on $library"
