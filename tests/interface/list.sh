#!/usr/bin/env bash
# Prints what programs may rely on, one fact a line.
#
#   list.sh c                 the functions, constants and fields of ttrain.h
#   list.sh command PROGRAM   its commands and flags, and the keys of specs and of JSON output
#   list.sh java JAR          the public members
set -euo pipefail
export LC_ALL=C
here=$(dirname "$0")

list_c() {
    grep '^#define TTRAIN_MAX' include/ttrain.h
    # shellcheck disable=SC2086 # a list of words
    grep -v '^#include' include/ttrain.h | ${CC:-cc} -E -P -x c - | awk -f "$here/header.awk"
}

list_flags() {
    local command
    for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p'); do
        echo "command $command"
        "$program" "$command" --help | sed -nE "
            s/^  (-[-a-z0-9]+) [A-Z].*/flag $command \1 VALUE/p
            s/^  (-[-a-z0-9]+) .*/flag $command \1/p
            /^Further commands/,/^$/s/^  ([a-z]+) .*/command $command \1/p"
    done
}

# Each type, each key with its default, and each word that a key takes.
list_spec() {
    "$program" schema --markdown | tr -d '`' | awk -F ' [|] ' '
        /^## / { part = tolower(substr($0, 4)) }
        /^### / { print owner = "spec " part " " substr($0, 5) }
        /^[|] [a-z]/ {
            print owner, substr($1, 3), ($3 == "required" ? "" : "= " $3)
            for (rest = $2; match(rest, /"[^"]*"/); rest = substr(rest, RSTART + RLENGTH))
                print owner, substr($1, 3), "takes", substr(rest, RSTART, RLENGTH)
        }' | sed 's/ $//'
}

# keys COMMAND ARGUMENT...: those of each line that it prints, under the line's event if it has one.
keys() {
    "$program" "$@" --json 2>"$work/log" | awk -v command="$1" '{
        event = match($0, /"event":"[a-z_]*"/) ? " " substr($0, RSTART + 9, RLENGTH - 10) : ""
        for (rest = $0; match(rest, /[{,]"[a-z_0-9]*":/); rest = substr(rest, RSTART + RLENGTH))
            print "json " command event ": " substr(rest, RSTART + 2, RLENGTH - 4)
    }' || { cat "$work/log" >&2 && return 1; }
}

list_json() {
    local table=$work/table.csv run=$work/run.ttrain task
    awk 'BEGIN { print "size,kind,price"; while (i++ < 40) print i / 7 "," (i % 2 ? "a" : "b") "," i * 1.1 }' \
        >"$table"
    for task in tabular:kind tabular-regression:price; do
        keys train "models/${task%:*}.json" --data "$table" --target "${task#*:}" --val 0.2 \
            --epochs 2 --log-every 1 --set train.keep_best=true --out "$run" --force
        keys eval "$run" --data "$table"
        keys predict "$run" --data "$table"
    done
    keys inspect "$run"
    keys check "$run"
    keys bench "$run" --steps 1
    keys export "$run" --out "$work/weights.safetensors"
    keys average "$run" "$run" --out "$work/mean.ttrain"
    keys plot "$run" --out "$work/curves.svg"
    keys train models/char-lstm.json --data README.md --steps 1 --batch-size 1 --out "$run" --force
    keys generate "$run" --length 2
    keys info
}

list_command() {
    program=$1 work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    list_flags
    list_spec
    list_json
}

list_java() {
    local bin=${JAVA_HOME:+$JAVA_HOME/bin/}
    "${bin}jar" tf "$1" | sed -n 's/\.class$//p' | xargs "${bin}javap" -public -cp "$1" | awk '
        /\{$/ { class = $1 == "public" && match($0, /ttrain[.][A-Za-z$]*/) ? substr($0, RSTART, RLENGTH) : "" }
        class && /;$/ { sub(/^ *public /, ""); sub(/;$/, ""); gsub(/java[.]lang[.]/, ""); print class ": " $0 }'
}

"list_$1" "${@:2}" | sort -u
