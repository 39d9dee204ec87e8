#!/usr/bin/env bash
# Judges the inner loops of the matrix product in an arm64 program that has its symbols. A loop
# fails if it touches the stack. The main tile's two loops by lane, which do most of the work, also
# fail if llvm-mca finds them slow on an in-order or an out-of-order core. So does each
# integer tile, against the time that its arithmetic would take alone.
#
#   loops.sh PROGRAM WORK
set -euo pipefail

program=$1 work=$2
functions=({tall,short}_tile_{1,2} row_tile_{2,4,8} dot)
main_tile=tall_tile_2 main_fmas=64 main_loops=0
# Cycles for each multiply-add of four lanes. The cores' own limits are 1 and 0.5.
declare -A most=([cortex-a55]=1.25 [neoverse-n1]=0.62)
cores=(cortex-a55 neoverse-n1)

# The least percentage of its peak for each integer tile on each core. llvm-mca's in-order cores
# lose a cycle or more to every load, and no tile that fits the registers has fewer loads.
declare -A integer_cores=(
    [neon]='cortex-a72:85 neoverse-n1:85 cortex-a53:75'
    [sdot]='neoverse-n1:85 neoverse-n2:85 neoverse-v2:85 cortex-a55:75'
    [i8mm]='neoverse-n2:85 neoverse-v1:85 neoverse-v2:85'
)

status=0
fail() {
    echo "$*" >&2
    status=1
}

# cycles LOOP CORE
cycles() {
    llvm-mca-22 -mtriple=aarch64 -mcpu="$2" -iterations=200 "$1" |
        awk -v each="$(grep -c fmla "$1")" '/^Total Cycles/ {printf "%.2f", $3 / 200 / each}'
}

# judge FUNCTION LOOP
judge() {
    local core found fmas slow=
    fmas=$(grep -c fmla "$2")
    printf '%-14s %4d' "$1" "$fmas"
    for core in "${cores[@]}"; do
        found=$(cycles "$2" "$core")
        printf ' %12s' "$found"
        awk "BEGIN {exit !($found <= ${most[$core]})}" || slow+=" $core"
    done
    echo
    if [[ $1 == "$main_tile" ]] && ((fmas >= main_fmas)); then
        ((++main_loops))
        [[ -z $slow ]] || fail "$2 is too slow on:$slow"
    fi
    ! grep -qE '\[(sp|x29, #-)' "$2" || fail "$2 spills registers"
}

# integer_cycles CORE <LOOP
integer_cycles() {
    llvm-mca-22 -mtriple=aarch64 -mcpu="$1" -iterations=50 | awk '/^Total Cycles/ {print $3}'
}

# judge_integers VARIANT
judge_integers() {
    local loop=$work/multiply_tile_$1.1.s entry core peak share
    [[ -f $loop ]] || { fail "$program has no straight inner loop in multiply_tile_$1" && return; }
    for entry in ${integer_cores[$1]}; do
        core=${entry%:*}
        peak=$(grep -E 'smull|smlal|sadalp|sdot|smmla' "$loop" | integer_cycles "$core")
        share=$((100 * peak / $(integer_cycles "$core" <"$loop")))
        printf '%-6s %-12s %3d%% of its peak\n' "$1" "$core" "$share"
        ((share >= ${entry#*:})) || fail "$loop is too slow on $core"
    done
    ! grep -qE '\[(sp|x29, #-)' "$loop" || fail "$loop spills registers"
}

rm -rf "$work"
mkdir -p "$work"
symbols=$(printf '%s_neon,' "${functions[@]}")$(printf 'multiply_tile_%s,' "${!integer_cores[@]}")
llvm-objdump-22 --no-show-raw-insn --disassemble-symbols="${symbols%,}" "$program" |
    awk -v FOLDER="$work" -f "$(dirname "$0")/loops.awk"

printf '%-14s %4s %12s %12s   (cycles for each FMA)\n' loop FMAs "${cores[@]}"
shopt -s nullglob
for function in "${functions[@]}"; do
    loops=("$work/${function}_neon".*.s)
    ((${#loops[@]})) || fail "$program has no straight inner loop in ${function}_neon"
    for loop in "${loops[@]}"; do
        judge "$function" "$loop"
    done
done
((main_loops == 2)) || fail "$main_tile has $main_loops loops by lane, not 2"
for variant in neon sdot i8mm; do
    judge_integers $variant
done
exit $status
