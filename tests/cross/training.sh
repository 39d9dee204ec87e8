#!/usr/bin/env bash
# Trains the same models with this machine's program and, under an emulator, with a phone's: every
# workload, recipe.json, and the models of tests/parity, which between them have every layer, loss
# and optimizer.
#
#   training.sh same-bits|close WORK HOST_PROGRAM DEVICE_PROGRAM EMULATOR...
#
# same-bits: the checkpoints must be equal byte for byte, also if a run moves between the two.
# close: the loss of each step must agree within rounding. It leaves out the workloads.
set -euo pipefail
export LC_ALL=C

mode=$1 work=$2 host_program=$3 device_program=$4
emulator=("${@:5}")
here=$(dirname "$0")
tolerance=1e-4 # of the loss, or of 1 if that is more

# The lengths of a workload's row and of its row of labels.
declare -A shapes=(
    [cnn]='784 1' [dscnn]='490 1' [gpt]='64 64' [lstm]='64 64' [mlp]='784 1'
    [online]='784 1' [recommender]='20 1' [resnet8]='3072 1' [recipe]='784 1'
)
rows=23

host() { "$host_program" "$@" --gemm native --threads 1; }
device() { "${emulator[@]}" "$device_program" "$@" --gemm native --threads 2; }

# write_idx FILE LENGTH BOUND: rows of arbitrary bytes below BOUND.
write_idx() {
    printf '%b' "$(awk -v rows=$rows -v size="$2" -v bound="$3" '
        function byte(x) { printf "\\0%o", x }
        function word(x) { byte(0); byte(0); byte(int(x / 256)); byte(x % 256) }
        BEGIN {
            word(8 * 256 + 2); word(rows); word(size)
            for (state = 1; i++ < rows * size;) byte((state = state * 75 % 65537) % bound)
        }')" >"$1"
}

# Sets `arguments` to those of train for a spec, on made-up data.
use_spec() {
    local length labels
    name=$(basename "$1" .json)
    read -r length labels <<<"${shapes[$name]:?add this workload to $0}"
    write_idx "$work/$name.x" "$length" 256
    write_idx "$work/$name.y" "$labels" 10
    arguments=("$1" --data "$work/$name.x" --labels "$work/$name.y")
    grep -q int64 "$1" || arguments+=(--set data.divide_by=255)
}

# train MACHINE RUN OPTION...
train() {
    "$1" train "${arguments[@]}" --json --out "$work/$name.$2.ttrain" "${@:3}" \
        >"$work/$name.$2.lines" 2>"$work/$name.$2.log"
}

failures=0 count=0
fail() {
    echo "$name: $1; see $work/$name.*" >&2
    ((++failures))
}

losses() { sed -n '/"event":"step"/s/.*"loss":\([^,}]*\).*/\1/p' "$work/$name.$1.lines"; }

# expect_MODE RUN compares RUN with the host's.
expect_same-bits() {
    cmp -s "$work/$name".{host,"$1"}.ttrain || fail "the checkpoints $1 and host differ"
}

expect_close() {
    paste <(losses host) <(losses "$1") | awk -v tolerance=$tolerance '
        NF != 2 || /[nN]/ || ($1 - $2) ^ 2 > tolerance ^ 2 * ($1 ^ 2 > 1 ? $1 ^ 2 : 1) { bad = 1 }
        END { exit bad || NR == 0 }' || fail "the losses of $1 and host differ"
}

compare() {
    ((++count))
    if train host host "$@" && train device device "$@"; then
        "expect_$mode" device
    else
        fail "training failed"
    fi
}

# Each call takes one step, and the machines take turns.
compare_moved() {
    local machines=(host device) turn status=3
    for ((turn = 0; status == 3; turn++)); do
        train "${machines[turn % 2]}" moved --resume --time-limit 0.000001ms && status=0 || status=$?
    done
    ((status == 0 && turn > 2)) || fail "the moved run ended with status $status at turn $turn"
    expect_same-bits moved
}

if [[ $mode == same-bits && $("$host_program" info --json) == *'"isa":"portable"'* ]]; then
    echo "skipped: this CPU has no fused multiply-add, and so cannot have the phone's bits"
    exit 0
fi
rm -rf "$work"
mkdir -p "$work"

# An emulated multiply-add is slow, so the larger the model, the less it trains.
compare_workloads() {
    for spec in bench/workloads/*.json; do
        use_spec "$spec"
        case $name in
        gpt) compare --steps 2 --batch-size 1 ;;
        lstm | resnet8) compare --steps 2 --batch-size 2 ;;
        mlp) compare --steps 3 --batch-size 9 ;;
        online) compare --steps 3 ;;
        *) compare --steps 3 --batch-size 3 ;;
        esac
    done
}

[[ $mode != same-bits ]] || compare_workloads

use_spec "$here/recipe.json"
compare
[[ $mode != same-bits ]] || compare_moved

for recording in tests/parity/*.npz; do
    name=$(basename "$recording" .npz)
    unzip -p "$recording" model.json >"$work/$name.json"
    unzip -p "$recording" start.safetensors >"$work/$name.safetensors"
    arguments=("$work/$name.json" --data "$recording")
    # Some train only from the recorded weights, so their own first weights are compared apart.
    [[ $mode != same-bits ]] || compare --steps 0
    compare --init "$work/$name.safetensors" --force
done

echo "$mode: $count runs on ${emulator[*]}, $failures failures"
((failures == 0))
