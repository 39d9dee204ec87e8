#!/bin/sh
# check.sh PROGRAM MOST_BYTES: fails unless PROGRAM is fit to run on any phone of its ABI.
set -eu
export LC_ALL=C

program=$1
fail() {
    echo "$program: $1" >&2
    exit 1
}

segments=$(readelf --wide --program-headers "$program")
sections=$(readelf --wide --section-headers "$program")
case $segments in
*INTERP*) fail "asks for an interpreter" ;;
esac
! readelf --dynamic "$program" | grep -q NEEDED || fail "needs a shared library"

alignments=$(echo "$segments" | awk '$1 == "LOAD" {print $NF}')
[ -n "$alignments" ] || fail "has no LOAD segment"
for alignment in $alignments; do
    [ $((alignment)) -ge 16384 ] || fail "has a segment aligned to $((alignment)) bytes, not 16 KB"
done

case $sections in
*.symtab* | *.debug_info*) fail "is not stripped" ;;
*.gnu_debuglink*) ;;
*) fail "has no debug link" ;;
esac
[ -s "$program.debug" ] || fail "has no $program.debug beside it"

bytes=$(($(wc -c <"$program")))
[ "$bytes" -le "$2" ] || fail "has $bytes bytes, and the limit is $2"
echo "$program: $bytes bytes, static, aligned for 16 KB pages"
