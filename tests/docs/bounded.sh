#!/usr/bin/env bash
# Stands for ttrain in the pages' examples. It shortens what has no length of its own, shrinks the
# published models, and records a failure that a loop or a pipe would hide.
added=()
[[ $1 != train && $1 != bench || " $* " == *' --steps '* || " $* " == *' --epochs '* ]] ||
    added+=(--steps 2)
case ${2-} in
models/distilgpt2.json) sizes=(depth=1 heads=2 width=4 qkv_width=12 mlp_width=4) ;;
models/resnet18.json) sizes=(size=40 width{1,2,3,4}"=4") ;;
*) sizes=() ;;
esac
"$REAL_TTRAIN" "$@" "${added[@]}" "${sizes[@]/#/--set=vars.}"
status=$?
((status == 0)) || echo "status $status: ttrain $*" >>"$FAULTS"
exit $status
