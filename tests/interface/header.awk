# Prints each declaration of the preprocessed ttrain.h on a line. A field has its place in its
# struct, so equal lines mean equal offsets on every machine.

BEGIN {
    RS = ";"
    # Programs make these or hold arrays of them, so they may not grow either.
    fixed = "^ttrain_(error|tensor|names|metric|class_score|target_score)$"
}

{
    gsub(/[ \n]+/, " ")
    gsub(/^ | $/, "")
    gsub(/\( /, "(")
}

$1 == "typedef" && $2 == "enum" {
    type = $3
    gsub(/^.*\{ | \}.*$/, "")
    count = split($0, constants, ", ")
    for (i = 1; i <= count; i++)
        print "enum " type ": " constants[i]
    next
}

$1 == "typedef" && $4 == "{" {
    struct = $3
    place = 0
    sub(/^.*\{ /, "")
}

$1 == "}" {
    if (struct ~ fixed)
        print "struct " struct " ends after " place
    struct = ""
    next
}

struct { printf "struct %s %02d: %s\n", struct, ++place, $0 }
!struct && NF { print }
