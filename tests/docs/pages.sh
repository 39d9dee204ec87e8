#!/usr/bin/env bash
# pages.sh TTRAIN [PAGE...]: what the pages name must exist: files, headings, make targets, and each
# ttrain command's options. docs/cli.md must name every option of --help, and no other, and
# docs/results.md must be up to date.
set -euo pipefail
ttrain=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."
(($#)) || set -- README.md docs/*.md
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# "target NAME", "option COMMAND NAME", "anchor PAGE#NAME" and "file PATH", one a line.
list_facts() {
    local command
    for command in $("$ttrain" --help | awk '/^Commands:/ {on = 1; next} !NF {on = 0} on {print $1}'); do
        "$ttrain" "$command" --help | tee -a "$work/help" |
            awk -v command="$command" '/^  -/ {print "option", command, $1}'
        echo "option $command --help"
    done
    cat Makefile make/*.mk |
        awk -F: '/^[a-z][a-z0-9 -]*:/ {n = split($1, names, " "); while (n) print "target", names[n--]}'
    find . -path ./build -prune -o -path ./.git -prune -o -print | sed 's|^\./|file |'
    awk '/^ *```/ {fenced = !fenced}
        !fenced && sub(/^#+ /, "") {
            name = tolower($0); gsub(/[^a-z0-9_ -]/, "", name); gsub(/ /, "-", name)
            name = FILENAME "#" name
            print "anchor", name (seen[name]++ ? "-" (seen[name] - 1) : "")
        }' README.md docs/*.md
}

list_facts >"$work/facts"
# The examples in --help are checked as a page's are.
{ echo '```' && grep '^  ttrain ' "$work/help" && echo '```'; } >"$work/--help"
failed=0
awk -f tests/docs/names.awk "$work/facts" "$@" "$work/--help" || failed=1

diff <({ echo --version && awk '$1 == "option" && $3 ~ /^--/ {print $3}' "$work/facts"; } | sort -u) \
    <(grep -oE '(^|[ `[])--[a-z][a-z-]*' docs/cli.md | tr -d ' `[' | sort -u) |
    sed -n 's/^< /docs\/cli.md lacks /p; s/^> /docs\/cli.md has the unknown option /p' || failed=1

if ! awk -f bench/results.awk bench/results.md.in | cmp -s - docs/results.md; then
    echo "docs/results.md is out of date: edit bench/results.md.in or bench/results/, and run make results"
    failed=1
fi
exit $failed
