#!/bin/sh
# Tables in several dialects, for each of csv.c's models, alone and followed by a later one.
set -eu
# shellcheck source=tests/fuzz/fixtures.sh
. "$(dirname "$0")/fixtures.sh"
cd "$1"

seed() {
    for model in $1; do
        { printf %s "$model" && "$2" 9; } >"$model-$2"
        { printf %s "$model" && "$2" 9 && printf '\f' && "$2" 12; } >"$model-$2-later"
    done
}

european() { printf '\357\273\277Survey;;;;\r\n\r\n' && table "$1" | tr ',.' ';,' | sed 's/$/\r/'; }
spaced() { echo '# a b c' && numbers "$1" | tr , ' '; }
named_rows() { table "$1" | sed '1s/^size,//' | tr , '\t'; }

seed '0 1 8' table
seed '0 9' european
seed 0 named_rows
seed '1 2 3 4 5 <' numbers
seed '3 =' spaced
seed '6 7 >' events
