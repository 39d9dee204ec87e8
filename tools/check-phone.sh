#!/bin/sh
# check-phone.sh TTRAIN MODEL: checks a phone's gradients, compares its weights after a few steps
# with this machine's, and times a step. MODEL takes 28 x 28 images in ten classes.
set -eu
ttrain=$1 model=$2 work=$(dirname "$1")/check-phone
"$(dirname "$0")/made-up-images.sh" "$work/images"

# train_on NAME [adb]
train_on() {
    name=$1
    shift
    "$ttrain" "$@" train "$model" --data "$work/images" --steps 4 --batch-size 8 \
        --out "$work/$name.ttrain" --force
    "$ttrain" export "$work/$name.ttrain" --out "$work/$name.safetensors" --force
}

"$ttrain" adb info
"$ttrain" adb check "$model"
train_on desktop
train_on phone adb
"$ttrain" adb bench "$model" --steps "${STEPS:-100}"
if cmp -s "$work/desktop.safetensors" "$work/phone.safetensors"; then
    echo "The phone's weights equal this machine's, bit for bit."
else
    echo "The phone's weights differ from this machine's; only a 32-bit phone's should." >&2
    exit 1
fi
