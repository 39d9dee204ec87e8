# shellcheck shell=sh
# Small files for the fuzzers' first inputs. Each function prints one of $1 rows.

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
