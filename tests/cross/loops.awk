# Reads llvm-objdump's listing of arm64 code and writes each loop that multiplies and adds vectors,
# and is one straight block, to a file FOLDER/FUNCTION.NUMBER.s that llvm-mca can read.

/^[0-9a-f]+ <.*>:$/ {
    name = substr($2, 2, length($2) - 3)
    count = loops = 0
    split("", line_at)
}

/^ *[0-9a-f]+:/ {
    line_at["0x" substr($1, 1, length($1) - 1)] = ++count
    sub(/^[^\t]*\t/, "")
    sub(/ *(<|\/\/).*/, "")
    code[count] = $0
    if ($1 ~ /^(b|b\..*|bl|br|ret|[ct]bn?z)$/) {
        if ($NF in line_at && line_at[$NF] > last_branch[name])
            write_loop(line_at[$NF])
        last_branch[name] = count
    }
}

function write_loop(first,    i, text, file) {
    sub(/0x[0-9a-f]+$/, "loop", code[count])
    for (i = first; i <= count; i++)
        text = text "\t" code[i] "\n"
    if (text !~ /fmla|sadalp|sdot|smmla/)
        return
    file = FOLDER "/" name "." ++loops ".s"
    printf "loop:\n%s", text >file
    close(file)
}
