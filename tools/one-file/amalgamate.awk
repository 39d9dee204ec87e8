# Prints the library as one C file.
#
#   awk -v generated=FOLDER -f amalgamate.awk HEADER... SOURCE...
#
# Each file named is copied once, after the headers that it includes. Headers come first so that
# none lands inside a source's #if or target pragma. An included file that is not named (a kernel
# body, an instruction set's header) is copied at every place that includes it. So is a
# generated <NAME.inc>.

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
    if (line ~ /^(#define [^ ]* )?extern const /)
        sub(/extern/, "static", line)
    else if (line ~ /^ *const [a-z_]+ (\*const )?(TT_(ISA|VARIANT)\()?tt_[^ ]* =/)
        sub(/const/, "static const", line)
    else if (path ~ /\.h$/ && line ~ /^[A-Za-z][A-Za-z_0-9 *]*[ *]tt(rain)?_[a-z_0-9]+\(/ &&
             line !~ /^(static|typedef|TT_INLINE) /)
        line = (path ~ /^include\// ? "TT_TOOL " : "static ") line
    return line
}

# Whether left_out.txt covers this source, or the source of this header.
function is_left_out(path,    prefix) {
    sub(/\.h$/, ".c", path)
    for (prefix in left_out)
        if (index(path, prefix) == 1)
            return ++left_out[prefix]
    return 0
}

# The preprocessor's condition for a source that only one of the two builds has; otherwise "".
function condition(path) {
    if (path ~ /^lib\/predict_only\//)
        return "#ifdef TTRAIN_PREDICT_ONLY"
    return path ~ /\.c$/ && is_left_out(path) ? "#ifndef TTRAIN_PREDICT_ONLY" : ""
}

# Whether a source is outside the inner loops.
function is_cold(path) {
    return path ~ /\.c$/ && path !~ /^lib\/(thread\/pool|kernel\/isa\/|predict_only\/kernels)/
}

function copy(path,    line, parts) {
    if (path in copied)
        return
    if (path in named)
        copied[path] = 1
    print "\n/* ---- " path " ---- */"
    if (condition(path))
        print condition(path)
    if (is_cold(path))
        print "TT_SMALL_BEGIN"
    while ((getline line < path) > 0) {
        if (line ~ /^#[ \t]*include[ \t]*"/) {
            split(line, parts, "\"")
            copy(resolve(parts[2], path))
        } else if (line ~ /^#include <.*\.inc>/) {
            split(line, parts, /[<>]/)
            while ((getline line < (generated "/" parts[2])) > 0)
                print line
        } else if (line ~ /^extern const .*\[\];/ && is_left_out(path)) {
            # A static array cannot be declared and never defined.
            print "#ifndef TTRAIN_PREDICT_ONLY\n" hide(line, path) "\n#endif"
        } else {
            if (line ~ /\.(help|summary) =( "|[ \\]*$)/)
                gsub(/\.(help|summary) =/, "& TT_FOR_THE_REFERENCE", line)
            print hide(line, path)
        }
    }
    close(path)
    if (is_cold(path))
        print "TT_SMALL_END"
    if (condition(path))
        print "#endif"
}

BEGIN {
    while ((getline line < "tools/one-file/preamble.h") > 0)
        print line
    print "\n/*"
    while ((getline line < "LICENSE") > 0)
        print (line == "" ? " *" : " * " line)
    print " */"
    while ((getline line < "lib/predict_only/left_out.txt") > 0)
        if (line ~ /^lib\//)
            left_out[line] = 0
    copied["include/ttrain.h"] = 1
    for (i = 1; i < ARGC; i++)
        named[ARGV[i]] = known[ARGV[i]] = 1
    for (i = 1; i < ARGC; i++)
        copy(ARGV[i])
    for (prefix in left_out)
        if (!left_out[prefix]) {
            print "left_out.txt: " prefix " names no source" > "/dev/stderr"
            exit 1
        }
}
