#!/usr/bin/env bash
# scenarios.sh BUILD [SCENARIO...]: "ttrain adb" against a real adb and adbd. Run it through
# mock-phone.sh.
# shellcheck disable=SC2016,SC2317
set -u
[ -n "${INSIDE_MOCK_PHONE:-}" ] || exec "$(dirname "$0")/mock-phone.sh" "$0" "$@"
root=$(realpath "$(dirname "$0")/../..") build=$(realpath "$1")
shift
PATH=$build:$PATH
home=/data/local/tmp/ttrain
train=(train small.json --data images --threads 1)
fixtures=$root/tests/released/format-2/data
chats=(--data chats.jsonl --batch-size 2 --threads 1)
endless=(--steps 100000000 --log-every 5)

# exits STATUS COMMAND...: leaves the command's streams in the files out and err.
exits() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    ((status == $1)) || { echo "status $status, not $1: ${*:2}" && cat err && false; }
}
has() { grep -qF -- "$2" "$1" || { echo "no \"$2\" in $1:" && tail "$1" && false; }; }
lacks() { ! grep -F -- "$2" "$1"; }
await() {
    for _ in $(seq 300); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    "$@"
}
step_of() { ttrain inspect "$1" --json | sed 's/.*"step":\([0-9]*\).*/\1/'; }

# The run has the weights of an unbroken one of that many steps on this machine.
equals_local_run() {
    exits 0 ttrain "${train[@]}" --steps "$2" --out local.ttrain --force
    ttrain export local.ttrain --out local.safetensors --force
    ttrain export "$1" --out phone.safetensors --force
    cmp local.safetensors phone.safetensors
}

scenario_train_and_predict() {
    exits 0 ttrain adb "${train[@]}" --val 0.1 --epochs 1
    has err 'pushing images'
    has err 'epoch 1/1'
    grep -q '^small.ttrain: finished' out
    exits 1 ttrain adb "${train[@]}"
    has err 'small.ttrain exists'
    exits 0 ttrain adb "${train[@]}" --steps 3 --force
    lacks err pushing
    exits 0 ttrain adb "${train[@]}" --steps 6 --resume
    has err 'resuming after step 3'
    equals_local_run small.ttrain 6
    exits 0 ttrain adb predict small.ttrain --data images/
    ttrain predict small.ttrain --data images | cmp - out
    echo old >phone.npy
    exits 0 ttrain adb predict small.ttrain --data <(cat images/t10k-images*) --out phone.npy
    ttrain predict small.ttrain --data images --out local.npy
    cmp local.npy phone.npy
    exits 2 ttrain adb eval small.json --data images
    has err 'ttrain: small.json is a spec'
    echo 'not data' >images/t10k-images-idx3-ubyte
    exits 1 ttrain adb eval small.ttrain --data images --json
    has out '"code":"data","message":"images/t10k-images'
    exits 3 ttrain adb "${train[@]}" "${endless[@]}" --time-limit 0.1 --out limited.ttrain
    test -f limited.ttrain
}

scenario_names() {
    local name='a "b" '\''c'\'' $(touch hit) `touch hit`;*\n é'
    mkdir "$name"
    cp small.json "$name/$name.json"
    mv images "$name/-$name"
    exits 0 ttrain adb train "$name/$name.json" --data "$name/-$name" --steps 1 \
        --out "$PWD/$name/$name.ttrain"
    has out "$PWD/$name/$name.ttrain: finished"
    exits 0 ttrain adb export "$name/$name.ttrain" --out "$name/w.json" --json
    ttrain export "$name/$name.ttrain" --out "$name/w.json" --json --force | cmp - out
    test -z "$(find . -name hit)$(adb shell find /data -name hit)"
}

# Labels and paths must reach a spreadsheet and a terminal as they do from the desktop.
scenario_text_stays_text() {
    local names=('=1+1.png' 'a,b/"c".png' '-d/e,f.png') name
    local classes=($'photos/\e[2J' $'photos/@\036ttrain-exit 9\n')
    mkdir -p -- 'a,b' -d "${classes[@]}"
    for name in "${names[@]}" "${classes[@]/%//a.png}"; do
        cp -- "$root/tests/docs/dark.png" "$name"
    done
    exits 0 ttrain train small.json --data photos --steps 1
    exits 0 ttrain adb predict small.ttrain --top 2 --data =1+1.png -- "${names[@]}"
    ttrain predict small.ttrain --top 2 --data =1+1.png -- "${names[@]}" | cmp - out
    script -qec 'ttrain adb predict small.ttrain --top 2 --data photos' log </dev/null >/dev/null
    has log '?[2J'
    lacks log $'\e'
}

scenario_continue() {
    exits 0 ttrain adb "${train[@]}" --steps 2 --continue
    printf x | dd of=images/train-images-idx3-ubyte bs=1 seek=99 conv=notrunc status=none
    exits 0 ttrain adb "${train[@]}" --steps 2 --continue
    test "$(step_of small.ttrain)" = 4
}

# A tiny published model, as the hub's cache holds one: links, and files that no run needs.
cache_tiny_model() {
    local file
    export HF_HUB_CACHE=$PWD/cache
    snapshot=cache/models--org--tiny/snapshots/a1
    mkdir -p "$snapshot/onnx" cache/models--org--tiny/{blobs,refs}
    printf a1 >cache/models--org--tiny/refs/main
    cp "$fixtures"/tiny/* cache/models--org--tiny/blobs
    for file in "$fixtures"/tiny/*; do ln -s "../../blobs/${file##*/}" "$snapshot"; done
    echo needless | tee "$snapshot"/{README.md,pytorch_model.bin,onnx/model.onnx} >/dev/null
    cp "$fixtures/chats.jsonl" .
}

# same_output COMMAND...: the phone prints what the desktop does. Both read the file "turns".
same_output() {
    exits 0 ttrain adb "$@" <turns
    ttrain "$@" <turns 2>/dev/null | cmp - out
    test -s out
}

scenario_published_model() {
    cache_tiny_model
    exits 0 ttrain adb train org/tiny "${chats[@]}" --val 0.25 --steps 3
    has err "$snapshot"
    exits 0 adb shell find "$home/inputs"
    for name in README .bin onnx; do lacks out "$name"; done
    exits 0 ttrain adb train org/tiny "${chats[@]}" --val 0.25 --steps 5 --resume
    lacks err pushing
    for steps in 3 5; do
        exits 0 ttrain train org/tiny "${chats[@]}" --val 0.25 --steps "$steps" --resume \
            --out local.ttrain
    done
    cmp local.ttrain tiny.ttrain
    printf '1?\n2?\n' >turns
    same_output chat tiny.ttrain --temperature 0 --length 8
    same_output generate org/tiny --prompt it --seed 1 --length 8
    same_output tokenize tiny.ttrain --data chats.jsonl
    for name in alone.ttrain me.gguf merged.new/; do
        exits 0 ttrain adb export tiny.ttrain --out "phone-$name"
        lacks err "$snapshot"
        ttrain export tiny.ttrain --out "$name"
        diff -r "$name" "phone-$name"
    done
    exits 1 ttrain adb export tiny.ttrain --out phone-merged.new/
    echo stale >phone-merged.new/chat_template.jinja
    exits 0 ttrain adb export tiny.ttrain --out phone-merged.new/ --force
    diff -r merged.new phone-merged.new
    exits 1 ttrain adb chat org/absent
    has err 'hf download org/absent'
}

scenario_quantized_model() {
    cache_tiny_model
    exits 0 ttrain adb train org/tiny "${chats[@]}" --steps 3 --quantize int4
    exits 0 adb shell find "$home/inputs"
    has out model.quantized
    lacks out safetensors
    exits 0 ttrain train org/tiny "${chats[@]}" --steps 3 --quantize int4 --out local.ttrain
    cmp local.ttrain tiny.ttrain
    : >turns
    same_output generate tiny.ttrain --prompt it --seed 1 --length 8
    lacks err "$snapshot"
}

# The folder's default is int8, which this run must not take.
scenario_resumed_on_floats() {
    cp -r "$fixtures"/{tiny,chats.jsonl} .
    exits 0 ttrain train tiny "${chats[@]}" --steps 1 --quantize none
    cp tiny.ttrain local.ttrain
    exits 0 ttrain adb train tiny "${chats[@]}" --steps 2 --resume
    exits 0 ttrain train tiny "${chats[@]}" --steps 2 --resume --out local.ttrain
    cmp local.ttrain tiny.ttrain
}

scenario_moved_base() {
    cp -r "$fixtures"/{tiny,chats.jsonl} .
    exits 0 ttrain adb --detach train tiny "${chats[@]}" --steps 2 --out run.ttrain
    exits 0 ttrain adb follow
    exits 0 ttrain adb collect
    exits 0 ttrain adb train tiny "${chats[@]}" --steps 2 --out device:run.ttrain
    exits 2 ttrain adb export run.ttrain --out tiny --force
    has err 'belongs to the base'
    mv tiny moved
    exits 1 ttrain adb eval run.ttrain --data chats.jsonl
    has err 'with --base'
    exits 0 ttrain adb train run.ttrain --base moved "${chats[@]}" --steps 1 --out next.ttrain
    lacks err 'pushing moved'
    exits 0 ttrain train run.ttrain --base moved "${chats[@]}" --steps 1 --out local.ttrain
    cmp local.ttrain next.ttrain
    exits 0 ttrain adb eval device:run.ttrain --data chats.jsonl
    exits 0 ttrain adb clean
    exits 1 ttrain adb eval device:run.ttrain --data chats.jsonl
    exits 0 ttrain adb eval device:run.ttrain --data chats.jsonl --base moved
    echo >>moved/config.json
    exits 1 ttrain adb eval next.ttrain --data chats.jsonl
    has err 'moved/config.json is not the file'
}

# The first push of the tokenizer ends half way, with the command that made it.
scenario_interrupted_base() {
    cp -r "$fixtures"/{tiny,chats.jsonl} .
    mkdir cut
    cat >cut/adb <<END
#!/bin/sh
case "\$3 \$4" in
push*/tokenizer.json) head -c 99 "\$4" >half && $(command -v adb) push half "\$5"; kill -KILL \$PPID ;;
*) exec $(command -v adb) "\$@" ;;
esac
END
    chmod +x cut/adb
    # A kill leaves its scratch folder of links behind.
    TMPDIR=$PWD/cut PATH=$PWD/cut:$PATH exits 137 ttrain adb train tiny "${chats[@]}" --steps 1 2>/dev/null
    exits 0 ttrain adb train tiny "${chats[@]}" --steps 1
    has err 'pushing tiny'
    exits 0 ttrain eval tiny.ttrain --data chats.jsonl
    exits 0 adb shell ls "$home/inputs"
    lacks out partial
}

# An answer comes while the input is still open.
scenario_chat_as_it_is_typed() {
    cp -r "$fixtures/tiny" .
    mkfifo typed
    ttrain adb chat tiny --length 4 --json <typed >said 2>err &
    exec 5>typed
    echo '1?' >&5
    await grep -q event said
    exec 5>&-
    wait $!
    echo '1?' | exits 0 ttrain adb --detach chat tiny --length 4 --json
    exits 0 ttrain adb follow
    has out event
}

# Ctrl-C reaches the phone, where at the prompt it ends the conversation.
scenario_chat_interrupted() {
    local status=0
    cp -r "$fixtures/tiny" .
    mkfifo typed
    ttrain adb chat tiny --length 4 --json <typed >said 2>err &
    exec 5>typed
    echo '1?' >&5
    await grep -q event said
    kill -INT $!
    wait $! || status=$?
    ((status == 130)) || { echo "status $status" && cat err && false; }
}

scenario_adapter_folder() {
    exits 0 ttrain adb "${train[@]}" --steps 2 --lora 0 --train-only 3
    exits 0 ttrain adb export small.ttrain --adapter --out 'from phone/'
    ttrain export small.ttrain --adapter --out local
    diff -r local 'from phone'
    exits 1 ttrain adb export small.ttrain --adapter --out 'from phone'
    has err 'adapter_config.json exists'
    exits 0 ttrain adb export small.ttrain --adapter --out 'from phone' --force
}

# Writes a protobuf field with this tag, whose content is printf's %b of the rest: under 128 bytes.
field() { printf '\\x%s\\x%02x%s' "$1" "$(printf %b "$2" | wc -c)" "$2"; }

# out = x + w, where x is [batch, 2] and w is in the file that is named.
write_external_model() {
    local node weight shape input
    node=$(field 0a x)$(field 0a w)$(field 12 out)$(field 22 Add)
    weight='\x08\x02\x10\x01'$(field 42 w)$(field 6a "$(field 0a location)$(field 12 "$1")")'\x70\x01'
    shape=$(field 12 "$(field 0a '')$(field 0a '\x08\x02')")
    input=$(field 0a x)$(field 12 "$(field 0a '\x08\x01'"$shape")")
    printf %b "$(field 42 '\x10\x11')" "$(field 3a \
        "$(field 0a "$node")$(field 2a "$weight")$(field 5a "$input")$(field 62 "$(field 0a out)")")"
}

scenario_import_with_external_data() {
    mkdir -p net/data
    write_external_model data/w >net/m.onnx
    exits 1 ttrain adb import net/m.onnx --out phone.ttrain
    has err 'cannot open its external data'
    ln -s ../blob net/data/w
    mv net/m.onnx net/graph && ln -s graph net/m.onnx
    for content in 12345678 87654321; do
        printf %s "$content" >net/data/w
        exits 0 ttrain adb import net/m.onnx --out phone.ttrain --force
        ttrain export phone.ttrain --out phone.safetensors --force
        has phone.safetensors "$content"
    done
    printf short >net/data/w
    exits 1 ttrain adb import net/m.onnx --out phone.ttrain --force
    has err 'ttrain: net/m.onnx: '
}

scenario_disconnect() {
    ttrain adb "${train[@]}" "${endless[@]}" --json >log 2>err &
    await has log '"step":10,'
    adb disconnect >/dev/null
    exits 1 wait $!
    has log '"code":"disconnected"'
    test ! -e small.ttrain
    adb connect 127.0.0.1:5555 >/dev/null
    adb wait-for-device
    exits 3 ttrain adb "${train[@]}" "${endless[@]}" --resume --time-limit 0.1
    has err 'resuming after step'
    local steps=$(($(step_of small.ttrain) + 5))
    exits 0 ttrain adb "${train[@]}" --steps "$steps" --resume
    equals_local_run small.ttrain "$steps"
}

scenario_interrupt_on_a_terminal() {
    mkfifo keys
    TERM=xterm env --default-signal script -qefc "exec ttrain adb ${train[*]} --steps 100000000" \
        log <keys >/dev/null &
    exec 3>keys
    await has log '%  loss'
    printf '\3' >&3
    exits 130 wait $!
    has log 'small.ttrain: stopped'
    equals_local_run small.ttrain "$(step_of small.ttrain)"
}

scenario_detach() {
    exits 0 ttrain adb "${train[@]}" "${endless[@]}" --detach
    local job
    job=$(cat out)
    adb disconnect >/dev/null
    adb connect 127.0.0.1:5555 >/dev/null
    adb wait-for-device
    exits 0 ttrain adb list
    has out "$job  running   train small.json"
    exits 1 ttrain adb collect
    has err 'still running'
    ttrain adb follow "$job" >log 2>&1 &
    await has log 'step 10/'
    exits 0 ttrain adb stop "$job" --json
    has out '"state":"stopped"'
    exits 143 wait $!
    has log 'small.ttrain: stopped'
    echo mine >small.ttrain
    exits 1 ttrain adb collect "$job"
    has small.ttrain mine
    exits 3 ttrain adb collect "$job" --force
    equals_local_run small.ttrain "$(step_of small.ttrain)"
    exits 0 ttrain adb list
    test ! -s out
}

# The shell and ttrain die together in a restart, and ttrain alone when memory is short.
scenario_killed() {
    local victims
    for victims in '$child' '$shell $child'; do
        exits 0 ttrain adb "${train[@]}" "${endless[@]}" --save-every 2 --detach --force
        await adb shell "grep -q step $home/jobs/*/stderr && test -f $home/jobs/*/out/small.ttrain"
        adb shell "read shell rest <$(adb shell echo "$home/jobs/*/state")
            child=\$(pgrep -P \$shell); kill -9 $victims"
        exits 1 ttrain adb follow
        exits 0 ttrain adb list
        has out '  lost  '
        exits 1 ttrain adb collect
        has err 'was killed'
        has err 'with --resume'
        equals_local_run small.ttrain "$(step_of small.ttrain)"
    done
}

scenario_discard_and_clean() {
    exits 0 ttrain adb "${train[@]}" "${endless[@]}" --detach
    exits 1 ttrain adb discard
    has err 'still running'
    exits 0 ttrain adb stop
    exits 0 ttrain adb discard
    exits 1 ttrain adb collect
    has err 'no jobs'
    test ! -e small.ttrain
    exits 0 ttrain adb clean
    adb shell test ! -e "$home/inputs"
    mkdir linked
    ln -s "$PWD"/images/* linked
    exits 0 ttrain adb train small.json --data linked --steps 1
    has err 'pushing linked'
    equals_local_run small.ttrain 1
    exits 0 ttrain adb predict small.ttrain --data - <images/t10k-images-idx3-ubyte
    ttrain predict small.ttrain --data images | cmp - out
}

# Nothing in ttrain's folder is open to the group or to others.
phone_is_private() {
    adb shell "find $home | while read -r f; do stat -c '%a %n' \"\$f\"; done" >modes
    has modes "700 $home"
    ! grep -v '^[0-7]00 ' modes
}

scenario_private_files() {
    adb shell "umask 0; mkdir -p $home/jobs; echo earlier >$home/earlier.ttrain"
    exits 0 ttrain adb "${train[@]}" --steps 1 --out device:kept.ttrain
    phone_is_private
    exits 0 ttrain adb "${train[@]}" --steps 1
    exits 0 ttrain adb "${train[@]}" "${endless[@]}" --continue --save-every 2 --detach
    await adb shell "grep -q 'step 5/' $home/jobs/*/stderr"
    exits 0 ttrain adb stop
    phone_is_private
    adb shell "umask 0; cd /data/local/tmp; ttrain/ttrain export ttrain/kept.ttrain --out own.json
        stat -c %a own.json; rm own.json" >out
    has out 600
    adb shell rm -rf "$home"
    "$root/tools/android/push.sh" copy "$build/android-arm64/ttrain" >/dev/null
    phone_is_private
}

scenario_private_pull() {
    mkdir bin
    printf '#!/bin/sh\n[ "$3" != pull ] || stat -c %%a "${5%%/*}" >>pulled\nexec %s "$@"\n' \
        "$(command -v adb)" >bin/adb
    chmod +x bin/adb
    local PATH=$PWD/bin:$PATH
    umask 027
    exits 0 ttrain adb "${train[@]}" --steps 1 --lora 0
    test "$(stat -c %a small.ttrain)" = 640
    chmod 600 small.ttrain
    exits 0 ttrain adb "${train[@]}" --steps 2 --lora 0 --resume
    test "$(stat -c %a small.ttrain)" = 600
    exits 0 ttrain adb export small.ttrain --adapter --out adapter
    test "$(stat -c %a adapter adapter/* | xargs)" = '750 640 640'
    test "$(xargs <pulled)" = '700 700 700 700'
    test -z "$(ls -A "$TMPDIR")"
}

# The job's shell must outlive it, to record how it ended.
scenario_first_to_be_killed() {
    exits 0 ttrain adb "${train[@]}" "${endless[@]}" --detach
    await adb shell "grep -q step $home/jobs/*/stderr"
    adb shell "read shell rest <$(adb shell echo "$home/jobs/*/state")
        cat /proc/\$(pgrep -P \$shell)/oom_score_adj /proc/\$shell/oom_score_adj" >scores
    exits 0 ttrain adb stop
    test "$(xargs <scores)" = "1000 $(adb shell cat /proc/self/oom_score_adj)"
}

scenario_inputs_in_use() {
    local how client used status
    for how in --detach --json; do
        ttrain adb "${train[@]}" "${endless[@]}" --force "$how" >log 2>&1 &
        client=$!
        await adb shell "grep -q '^[1-9]' $home/jobs/*/state"
        used=$(adb shell echo "$home/inputs/*/images")
        echo "$how" >images/note
        exits 0 ttrain adb "${train[@]}" --steps 1 --out other.ttrain --force
        has err 'pushing images'
        exits 0 ttrain adb clean
        adb shell echo "$home/inputs/*/images" "$home/inputs/*/small.json" >left
        exits 0 ttrain adb stop
        wait "$client" || status=$?
        test "$(cut -d' ' -f1 left) $(wc -w <left)" = "$used 2"
        lacks left '*'
        [ "$how" = --json ] || exits 3 ttrain adb collect
        exits 0 ttrain adb clean
        adb shell test ! -e "$home/inputs"
    done
    test "$status" = 143
    equals_local_run small.ttrain "$(step_of small.ttrain)"
}

# Neither may leave the phone with a part of a folder under the name of the whole.
scenario_incomplete_input() {
    mkdir bin linked
    ln -s "$PWD"/images/* "$PWD/moved" linked
    exits 1 ttrain adb train small.json --data linked --steps 1
    has err 'linked/moved: No such file'
    rm linked/moved
    printf '#!/bin/sh\ncase $4 in */t10k-labels*) ttrain adb clean ;; esac\nexec %s "$@"\n' \
        "$(command -v adb)" >bin/adb
    chmod +x bin/adb
    PATH=$PWD/bin:$PATH exits 1 ttrain adb train small.json --data linked --steps 1 --json
    has out '"code":"busy"'
    exits 0 ttrain adb train small.json --data linked --steps 1
    has err 'pushing linked'
}

scenario_full_desktop() {
    mkdir tiny
    mount -t tmpfs -o size=4k none tiny
    TMPDIR=$PWD/tiny exits 1 ttrain adb "${train[@]}" --steps 2
    umount tiny
    has err 'still on the phone'
    exits 0 ttrain adb collect
    equals_local_run small.ttrain 2
}

scenario_private_data() {
    adb push images /sdcard/private >/dev/null
    exits 0 ttrain adb train small.json --data device:/sdcard/private --steps 2
    exits 0 ttrain adb predict device:small.ttrain --data images --out device:answers.npy
    test "$(echo ./*)" = './err ./images ./out ./small.json'
    test -z "$(ls -A "$TMPDIR")"
    adb shell test -s "$home/answers.npy"
    exits 0 ttrain adb train small.json --data device:/sdcard/private --steps 2 --out asked.ttrain
    equals_local_run asked.ttrain 2
    local private=(train small.json --data device:/sdcard/private --threads 1 "${endless[@]}")
    exits 0 ttrain adb "${private[@]}" --force --detach
    exits 1 ttrain adb "${private[@]}" --resume --time-limit 0.1
    has err 'still running'
    exits 0 ttrain adb stop
    exits 3 ttrain adb collect
    test ! -e small.ttrain
}

scenario_full_phone() {
    exits 0 ttrain adb "${train[@]}" --steps 2
    cp small.ttrain before.ttrain
    adb shell "head -c 65536 /dev/zero >$home/spare; cat /dev/zero >$home/filler; rm $home/spare" \
        2>/dev/null
    exits 1 ttrain adb "${train[@]}" --force --val images/t10k-images-idx3-ubyte
    has err 'the phone is full'
    exits 0 adb shell ls "$home/inputs"
    lacks out partial
    exits 1 ttrain adb "${train[@]}" --steps 1 --force --set 'layers[0].out_features=64'
    has err 'the phone is full'
    cmp small.ttrain before.ttrain
    adb shell rm "$home/filler"
    exits 0 ttrain adb "${train[@]}" --steps 4 --resume
    equals_local_run small.ttrain 4
}

scenario_installed_and_owner_check() {
    mkdir -p bin lib/ttrain/android-arm64
    cp "$build/ttrain" bin/
    exits 1 bin/ttrain adb info
    has err 'make android'
    cp "$build/android-arm64/ttrain" lib/ttrain/android-arm64/
    exits 0 bin/ttrain adb info
    lacks out openblas
    STEPS=2 exits 0 "$root/tools/check-phone.sh" bin/ttrain small.json
    has out 'bit for bit'
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TMPDIR=$work/scratch TTRAIN_CACHE=$work/cache
mkdir "$TMPDIR"
(($#)) || { mapfile -t all < <(compgen -A function scenario_) && set -- "${all[@]#scenario_}"; }
failed=0
for name; do
    (
        set -eE
        trap 'echo "failed at lines $LINENO ${BASH_LINENO[*]}" >&2' ERR
        adb shell "rm -rf $home"
        mkdir "$work/$name"
        cd "$work/$name"
        cp "$root/tests/adb/small.json" .
        "$root/tools/made-up-images.sh" images
        "scenario_$name"
    )
    status=$?
    ((status == 0)) && echo "ok    $name" || echo "FAIL  $name"
    failed=$((failed | status != 0))
done
exit $failed
