# shellcheck shell=sh
# Small files for the fuzzers' first inputs. Each function prints one.

part() { printf '\f\f%s\n' "$1"; }

# Bytes with these values.
bytes() {
    for value; do printf '%b' "\\0$(printf %o "$value")"; done
}

# $1 elements of $2 bytes, the last of which is $3 times 0 or 1 in turn.
elements() {
    for element in $(seq "$1"); do
        head -c $(($2 - 1)) /dev/zero
        bytes $((element % 2 * $3))
    done
}

# The header of an .npy of type $1 and shape $2, in Fortran order if $3 is True.
npy() {
    printf '\223NUMPY\1\0\106\0%-69s\n' "{'descr': '$1', 'fortran_order': ${3:-False}, 'shape': ($2)}"
}

# These have $1 rows.

table() {
    echo 'size,weight,colour,day,kind'
    awk -v rows="$1" 'BEGIN {
        split("red|\"dark \"\"blue\"\"\"|NA|grün", colours, "|")
        for (i = 0; i < rows; i++)
            printf "%d,%d.5,%s,2024-03-%02d,%s\n", i * 7 % 5, i, colours[i % 4 + 1], i + 1,
                (i > 9 ? "owl" : i % 2 ? "cat" : "dog")
    }'
}

numbers() {
    awk -v rows="$1" 'BEGIN { for (i = 0; i < rows; i++) printf "%d,%d,%d.25,-%de-1\n", i % 2, i / 5, i, i }'
}

events() {
    echo 'user,item,time'
    awk -v rows="$1" 'BEGIN {
        for (i = 0; i < rows; i++)
            printf "u%d,song %d,2024-03-%02dT18:30:05.2+01:00\n", i % 2, (i > 9 ? i : i % 4), i + 1
    }'
}
