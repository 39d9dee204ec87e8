#!/bin/sh
# Runs one fuzzer, and prints how many inputs it tried and how many edges they covered.
#
#   run.sh BUILD NAME SECONDS|quick
#
# NAME.sh writes the first inputs. A timed run adds to those that earlier ones grew, in
# BUILD/fuzz/NAME/corpus; a quick one starts afresh. An input that fails is left beside them.
set -eu

name=$2 mode=$3
tests=$(cd "$(dirname "$0")" && pwd)
TTRAIN=$(cd "$1" && pwd)/ttrain
work=$(cd "$1/fuzz/$name" && pwd)
export TTRAIN

rm -rf "$work/seeds" "$work/quick"
mkdir -p "$work/seeds" "$work/quick" "$work/corpus"
"$tests/$name.sh" "$work/seeds"

if [ "$mode" = quick ]; then
    # Traced comparisons see addresses, which differ from run to run.
    set -- -seed=1 -runs=1000 -use_cmp=0 -reload=0 "$work/quick"
else
    set -- -max_total_time="$mode" "$work/corpus"
fi
[ ! -f "$tests/$name.dict" ] || set -- -dict="$tests/$name.dict" "$@"

if ! "$work/fuzzer" -timeout=20 -rss_limit_mb=2048 -artifact_prefix="$work/" "$@" "$work/seeds" \
    >"$work/log" 2>&1; then
    tail -n 40 "$work/log" >&2
    exit 1
fi
awk -v name="$name" '$2 == "DONE" { print name ": " substr($1, 2) " inputs, " $4 " edges" }' "$work/log"
