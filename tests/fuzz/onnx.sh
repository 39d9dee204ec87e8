#!/bin/sh
# Writes the tests' graphs and exports into a folder.
set -eu

"$1/../fuzzer" --graphs "$1" "$(dirname "$0")"/../onnx/graphs/*.txt
