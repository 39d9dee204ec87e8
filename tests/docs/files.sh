# shellcheck shell=bash disable=SC2154
# For examples.sh: small made-up files, under the names that the pages use.

# bytes COUNT RANGE: digits of the whole numbers, as bytes from 0 to RANGE - 1.
bytes() { head -c "$1" < <(seq 99999 | tr -d '\n' | tr 0-9 "\\0-\\$(printf %o $(($2 - 1)))"); }

# little WIDTH NUMBER...
little() {
    local number byte escape
    for number in "${@:2}"; do
        for ((byte = 0; byte < $1; byte++)); do
            printf -v escape '\\x%02x' $((number >> 8 * byte & 255))
            printf %b "$escape"
        done
    done
}

# npy FILE RANGE SHAPE: of uint8. SHAPE is as "32,28,28".
npy() {
    {
        printf '\x93NUMPY\1\0\x76\0%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': ($3,)}"
        bytes $((${3//,/*})) "$2"
    } >"$1"
}

# What a member's two headers in a ZIP archive share. Its checksum is from gzip's trailer.
zip_fields() {
    little 2 20 0 0 0 33
    gzip <"$1" | tail -c 8 | head -c 4
    little 4 "$(wc -c <"$1")"{,}
    little 2 ${#1} 0
}

# npz FILE INPUT,... RANGE SHAPE TARGET-SHAPE
npz() (
    out=$PWD/$1
    mkdir parts && cd parts || exit
    for input in ${2//,/ }; do npy "$input.npy" "$3" "$4"; done
    npy y.npy 3 "$5"
    : >"$out"
    members=(*.npy)
    for member in "${members[@]}"; do
        { printf 'PK\1\2\24\0' && zip_fields "$member" && little 2 0 0 0 0 0; } >>directory
        { little 4 "$(wc -c <"$out")" && printf %s "$member"; } >>directory
        { printf 'PK\3\4' && zip_fields "$member" && printf %s "$member" && cat "$member"; } >>"$out"
    done
    sizes=("$(wc -c <directory)" "$(wc -c <"$out")")
    { cat directory && printf 'PK\5\6' && little 2 0 0 ${#members[@]}{,}; } >>"$out"
    { little 4 "${sizes[@]}" && little 2 0; } >>"$out"
    rm -r ../parts
)

# table FILE HEADER ROWS EXPRESSIONS: awk's, of the row's number i and a random r.
table() {
    awk -v OFS=, "BEGIN { print \"$2\"; for (i = 0; i < $3; i++) { r = i * 37 % 101; print $4 } }" >"$1"
}

photos() {
    local folder
    for folder; do
        mkdir -p "$folder"/{cat,dog}
        tee "$folder"/cat/{1,2}.png <"$here/dark.png" >/dev/null
        tee "$folder"/dog/{1,2}.jpg <"$here/light.jpg" >/dev/null
        cp "$here/dim.png" "$folder/cat/3.png"
        cp "$here/pale.png" "$folder/dog/3.png"
    done
}

# Shows what ttrain printed only if it fails.
quietly() { ttrain "$@" >quietly.log 2>&1 || { cat quietly.log && false; }; }

# weights FILE SPEC OPTION...: the starting weights of a published model.
weights() {
    mkdir -p "$(dirname "$1")"
    quietly train "${@:2}" --steps 0 --out weights.ttrain --force
    quietly export weights.ttrain --out "$1"
}

# Tiny stand-ins for the published models, and data for them. The one for MobileNetV3 is a ResNet.
published_models() {
    local sizes=(vocab=300 depth=1 heads=2 width=8 mlp_width=8) folder=all-MiniLM-L6-v2
    cp -r "$root/tests/released/format-2/data/tiny" SmolLM2-135M-Instruct
    seq -f '{"prompt": "the %g", "completion": "in"}' 20 >chats.jsonl
    seq -f '{"prompt": "the %g", "completion": "in"}' 30 | tee more.jsonl | tail -4 >test.jsonl

    npz sentences.npz input_ids,attention_mask,pair_input_ids,pair_attention_mask 2 4,8 4
    weights $folder/model.safetensors models/minilm.json --data sentences.npz \
        "${sizes[@]/#/--set=vars.}"
    echo '{"model_type": "bert", "vocab_size": 300, "num_hidden_layers": 1, "hidden_size": 8,
        "num_attention_heads": 2, "intermediate_size": 8}' >$folder/config.json
    printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' '[MASK]' {0..200} >$folder/vocab.txt
    table messages.csv body,folder 20 'i " " r, "f" i % 2'
    table inbox.csv from,body 4 '"u" i, r " " i'
    table questions.csv from,question 4 '"u" i, r " " r'
    table pairs.csv question,answer 20 'i " " i, r " " i'

    folder=mobilenetv3_small_100.lamb_in1k
    resnet_weights $folder
    echo '{"architecture": "resnet18", "pretrained_cfg": {"input_size": [3, 40, 40]}}' \
        >$folder/config.json
}

resnet_weights() {
    photos photos
    cp "$here/light.jpg" cat.jpg
    npz pictures.npz x 10 2,3,40,40 2
    weights "$1/model.safetensors" models/resnet18.json --data pictures.npz --set vars.classes=9
}

make_common_files() {
    mkdir build
    ln -s "$here/bounded.sh" build/ttrain
    ln -s "$build/libttrain.a" build/
    ln -s "$root"/{docs,include,models} .
    npz train.npz x 10 32,28,28 32
    npz ids.npz input_ids 10 4,8 4,8
    npz parts.npz x 10 8,3,64 8,3
    tee test.npz more.npz mine.npz <train.npz >/dev/null
    npy new.npy 10 4,28,28
    table my.csv length,island,species 40 'r / 10, "i" r % 3, "s" i % 2'
    table log.csv user,app,time 60 '"u" i % 4, "a" r % 7, i'
    cut -d, -f1,2 my.csv >new.csv
    cat >model.json <<'JSON'
{"format": 1, "inputs": {"x": {"shape": [1, 28, 28]}},
 "layers": [{"type": "conv2d", "name": "conv1", "out_channels": 2, "kernel_size": 7, "stride": 7},
            {"type": "flatten"}, {"type": "linear", "name": "layer1", "out_features": 8},
            {"type": "tanh", "name": "encoder"}, {"type": "linear", "name": "fc", "out_features": 3}],
 "loss": {"type": "cross_entropy"}, "optimizer": {"type": "adam"}, "train": {"batch_size": 8}}
JSON
}

make_run() { quietly train model.json --data train.npz --out "$1"; }
make_onnx() { make_run net.ttrain && quietly export net.ttrain --out net.onnx && rm net.ttrain; }

# make_files_for PAGE: what it does not make itself, or what means something else on another page.
make_files_for() {
    case $1 in
    fine-tuning) published_models ;;
    README)
        published_models
        seq -f 'Line %g' 200 >book.txt
        ;;
    spec)
        npy x.npy 10 32,16
        npy y.npy 3 32
        ln -s models/tabular.json linear.json
        ;;
    federated)
        table sample.csv size,kind 20 'r, "k" i % 2'
        tee a.csv b.csv <sample.csv >/dev/null
        ;;
    images)
        photos photos other-photos new-photos
        cp "$here/light.jpg" a.jpg
        cp "$here/dark.png" b.png
        ;;
    android)
        mkdir -p sys/class/power_supply/battery
        for reading in type=Battery temp=250 capacity=80 status=Charging; do
            echo "${reading#*=}" >"sys/class/power_supply/battery/${reading%=*}"
        done
        ;;
    checkpoint) make_run run.ttrain ;;
    pretrained)
        make_run run.ttrain
        [[ ${NO_ONNX-} ]] || make_onnx
        resnet_weights resnet18
        weights distilgpt2/model.safetensors models/distilgpt2.json --data ids.npz
        ;;
    recommender)
        table ratings.csv userId,movieId,rating,timestamp 60 'i % 4, r % 23, 5, i'
        table log.csv app,time 60 '"a" r % 7, i'
        quietly train models/recommender.json --data log.csv --item app --out base.ttrain
        ;;
    tables)
        cp my.csv penguins_raw.csv
        table readings.csv session,time,x,y,z,activity 1600 \
            'int(i / 160), i, r, r % 7, r % 5, "a" int(i / 160) % 2'
        head -161 readings.csv >today.csv
        ;;
    text) seq -f 'ROMEO: %g' 200 | tee other.txt >tinyshakespeare.txt ;;
    esac
}
