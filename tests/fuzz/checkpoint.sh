#!/bin/sh
# A checkpoint for each kind of data, with each use that checkpoint.c makes of it.
set -eu
# shellcheck source=tests/fuzz/fixtures.sh
. "$(dirname "$0")/fixtures.sh"
picture=$(cd "$(dirname "$0")/../docs" && pwd)/dark.png
published=$(cd "$(dirname "$0")/../released/format-2/data" && pwd)
seeds=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# pack NAME DATA
pack() {
    name=$1 data=$2
    for member in $(unzip -Z1 "$name.ttrain"); do
        part "$member"
        case $member in
        *.json) unzip -p "$name.ttrain" "$member" | tr -d '\t\n' ;;
        *) unzip -p "$name.ttrain" "$member" ;;
        esac
    done >members
    if [ -d "$data" ]; then
        part cat && cat "$picture" && part dog && cat "$picture"
    else
        part data && cat "$data"
    fi >>members
    for use in 0 1 2 4 5; do { printf %s $use && cat members; } >"$seeds/$name-$use"; done
    { printf 3 && cat members later; } >"$seeds/$name-3"
}

# seed NAME DATA INPUT FIRST_LAYER OUTPUTS LOSS OPTION...
seed() {
    name=$1 data=$2
    cat >spec.json <<END
{"format": 1, "inputs": {"x": $3},
 "layers": [$4, {"type": "flatten"}, {"type": "linear", "name": "head", "out_features": $5}],
 "loss": {"type": "$6"}, "optimizer": {"type": "sgd", "momentum": 0.9},
 "train": {"batch_size": 8, "epochs": 2}}
END
    shift 6
    "$TTRAIN" train spec.json --data "$data" --out "$name.ttrain" --threads 1 "$@" >log 2>&1 ||
        { cat log >&2 && false; }
    pack "$name" "$data"
}

# shellcheck disable=SC2016 # these are a spec's vars
features='"$features"' classes='"$classes"' vocab='"$vocab"'
plain='{"type": "relu"}' ids='{"shape": [3], "dtype": "int64"}'
embedding='{"type": "embedding", "embedding_dim": 1, "num_embeddings":'

: >later && head -n 2 "$published/chats.jsonl" >chats.jsonl
"$TTRAIN" train "$published/tiny" --data chats.jsonl --steps 1 --lora '*.0.self_attn.v_proj' \
    --lora-rank 1 --out based.ttrain --threads 1 >log 2>&1 || { cat log >&2 && false; }
"$TTRAIN" export based.ttrain --out alone.ttrain
pack based chats.jsonl
pack alone chats.jsonl

table 9 >table.csv && table 12 | tail -n 3 >later
seed table table.csv "{\"shape\": [$features]}" "$plain" "$classes" cross_entropy --target kind \
    --val 0.3 --set train.keep_best=true
numbers 9 >numbers.csv && numbers 2 >later
seed series numbers.csv "{\"shape\": [$features, 2]}" '{"type": "batch_norm1d"}' "$classes" mse \
    --target 1,4 --set 'schedule={"type": "cosine"}'
seed arrays numbers.csv '{"shape": [3]}' "$plain" 1 binary_cross_entropy_with_logits --target 1 \
    --set data.divide_by=2 --lora-rank 1 --lora head
events 9 >events.csv && events 12 | tail -n 3 >later
seed events events.csv "$ids" "$embedding $vocab}" "$vocab" cross_entropy --item item --user user --time time
printf '1 2 3 2 1\n' >text.txt && echo 0 >later
seed text text.txt '{"shape": [1], "dtype": "int64"}' "$embedding 52}" 52 cross_entropy
if [ -z "${NO_IMAGES-}" ]; then
    : >later && mkdir -p photos/cat photos/dog
    cp "$picture" photos/cat/1.png && cp "$picture" photos/dog/1.png
    seed images photos '{"shape": [1, 2, 2]}' "$plain" "$classes" cross_entropy \
        --set 'data={"resize": 3, "random_crop": true, "crop_padding": 1, "max_pixels": 9999}'
fi

cp series.ttrain "$seeds/whole"
{ printf 8 && cat members && part patch && bytes 2 0 0 50 0 0; } >"$seeds/deflated-and-patched"
