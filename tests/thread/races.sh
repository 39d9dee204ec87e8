#!/bin/sh
# Runs the tests that match each pattern under ThreadSanitizer, and fails on a report from any
# process. Unless PARTIAL is set, it also fails if one of the library's parallel tasks was never
# split between three threads.
#
#   races.sh TESTS PATTERN...
set -eu

build=$(cd "$(dirname "$1")" && pwd)
tests=$(basename "$1")
shift
logs=$build/logs
rm -rf "$logs"
mkdir "$logs"

export TTRAIN="$build/ttrain" SPREAD_LOGS="$logs"
export TSAN_OPTIONS="log_path='$logs/report':allocator_may_return_null=1:atexit_sleep_ms=0"
# The sanitizer cannot start under the widest randomisation of addresses.
fixed="setarch -R"
$fixed true 2>/dev/null || fixed=

status=0
for pattern; do
    printf '%s: ' "$pattern"
    $fixed "$build/$tests" "$pattern" || status=1
done
for report in "$logs"/report.*; do
    if [ -e "$report" ]; then
        cat "$report" >&2
        status=1
    fi
done
[ -z "${PARTIAL-}" ] || exit "$status"

for program in ttrain "$tests"; do
    [ ! -e "$logs/tasks.$program" ] ||
        sort -u "$logs/tasks.$program" | addr2line -f -e "$build/$program"
done >"$logs/split"
# A task is whatever has the parameters of a tt_task.
cat lib/*/*.c | tr -s '\n ' ' ' |
    grep -oE '\w+\(const void \*\w+, size_t \w+, size_t \w+, int \w+\) \{' |
    cut -d '(' -f 1 >"$logs/tasks"
if grep -vxFf "$logs/split" "$logs/tasks" >&2; then
    echo "races.sh: no test splits the tasks above between three threads" >&2
    exit 1
fi
echo "All $(wc -l <"$logs/tasks") parallel tasks were split between three threads."
exit "$status"
