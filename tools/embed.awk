# Prints text files as the rows of a C table: {"NAME", "TEXT"}, where NAME has no folder or ending.
# Indentation is left out.
#
#   awk -f embed.awk FILE...

FNR == 1 {
    name = FILENAME
    sub(/.*\//, "", name)
    sub(/\.[^.]*$/, "", name)
    print (NR > 1 ? "},\n" : "") "{\"" name "\","
}

{
    sub(/^ +/, "")
    gsub(/[\\"?]/, "\\\\&")
    print "\"" $0 "\\n\""
}

END {
    print "},"
}
