#!/bin/sh
# Runs a command, and fails if any process under it wrote a sanitizer's report.
#
#   sanitized.sh LOGS COMMAND...
#
# Exit statuses are not enough: Criterion passes a test that leaks, and a test that expects the
# program to fail cannot tell a sanitizer's exit from the program's own.
set -eu

mkdir -p "$1"
logs=$(cd "$1" && pwd)
shift
rm -f "$logs"/report.*

# Tests ask for impossible amounts of memory, to see the refusal.
export ASAN_OPTIONS="log_path='$logs/report':detect_leaks=1:allocator_may_return_null=1"
export UBSAN_OPTIONS="log_path='$logs/report':print_stacktrace=1"

status=0
"$@" || status=$?
for report in "$logs"/report.*; do
    if grep -sqv 'WARNING: AddressSanitizer failed to allocate' "$report"; then
        cat "$report" >&2
        status=1
    fi
done
exit "$status"
