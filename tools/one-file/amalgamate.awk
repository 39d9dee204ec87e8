# Prints the library as one C file.
#
#   awk -f amalgamate.awk HEADER... SOURCE...
#
# Each file named is copied once, after the headers that it includes. Headers come first so that
# none lands inside a source's #if or target pragma. An included file that is not named (a kernel
# body, an instruction set's header) is copied at every place that includes it.

function exists(path,    line, found) {
    if (path in known)
        return 1
    found = (getline line < path) >= 0
    close(path)
    if (found)
        known[path] = 1
    return found
}

# Where `#include "name"` in file `from` leads, in the compiler's order of search.
function resolve(name, from,    folder) {
    folder = from
    sub(/[^\/]*$/, "", folder)
    if (exists(folder name))
        return folder name
    if (exists("include/" name))
        return "include/" name
    if (exists("lib/" name))
        return "lib/" name
    print from ": cannot find \"" name "\"" > "/dev/stderr"
    exit 1
}

# Gives internal linkage to what a line declares. A function's definition inherits it from the
# header; a constant's must say so again.
function hide(line, path) {
    if (sub(/^extern const /, "static const ", line))
        return line
    if (line ~ /^ *const [a-z_]+ (\*const )?(TT_ISA\()?tt_[^ ]* =/)
        sub(/const/, "static const", line)
    else if (path ~ /\.h$/ && line ~ /^[A-Za-z][A-Za-z_0-9 *]*[ *]tt(rain)?_[a-z_0-9]+\(/ &&
             line !~ /^(static|typedef) /)
        line = (path ~ /^include\// ? "TT_TOOL " : "static ") line
    return line
}

# Only the schema and the reference page read these texts. With hundreds of options even a null
# `help` counts, so in a prediction-only build it becomes a flag in the padding of tt_option.
function drop_help(line, path) {
    gsub(/\.(help|summary) =/, "& TT_PREDICT_ONLY ? NULL :", line)
    gsub(/option->help/, "((const char *)(uintptr_t)&)", line)
    if (path == "lib/base/options.h" && line ~ /^    bool nullable;/)
        return line "\n#if TT_PREDICT_ONLY\n    bool help;\n#endif"
    if (path == "lib/base/options.h" && line ~ /^    const char \*help;/)
        return "#if !TT_PREDICT_ONLY\n" line "\n#endif"
    return line
}

# Whether a source is outside the inner loops.
function is_cold(path) {
    return path ~ /\.c$/ && path !~ /^lib\/(thread\/pool|kernel\/isa\/)/
}

function copy(path,    line, parts) {
    if (path in copied)
        return
    if (path in named)
        copied[path] = 1
    print "\n/* ---- " path " ---- */"
    if (is_cold(path))
        print "TT_SMALL_BEGIN"
    while ((getline line < path) > 0) {
        if (line ~ /^#[ \t]*include[ \t]*"/) {
            split(line, parts, "\"")
            copy(resolve(parts[2], path))
        } else {
            print drop_help(hide(line, path), path)
        }
    }
    close(path)
    if (is_cold(path))
        print "TT_SMALL_END"
}

BEGIN {
    while ((getline line < "tools/one-file/preamble.h") > 0)
        print line
    print "\n/*"
    while ((getline line < "LICENSE") > 0)
        print (line == "" ? " *" : " * " line)
    print " */"
    copied["include/ttrain.h"] = 1
    for (i = 1; i < ARGC; i++)
        named[ARGV[i]] = known[ARGV[i]] = 1
    for (i = 1; i < ARGC; i++)
        copy(ARGV[i])
}
