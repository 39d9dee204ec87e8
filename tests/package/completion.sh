#!/usr/bin/env bash
# completion.sh PREFIX: presses Tab in real shells that have loaded the installed completion, and
# looks for every command and option of --help in the man page.
set -euo pipefail
export PREFIX=$1 PATH=$1/bin:$PATH TERM=dumb INPUTRC=/dev/null
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export HOME=$work XDG_CONFIG_HOME=$work XDG_DATA_HOME=$work XDG_CACHE_HOME=$work ZDOTDIR=$work
# Without this folder, fish starts to read every man page in the background.
mkdir -p "$work/here" "$work/fish/generated_completions"
cd "$work/here"
touch 'my data.csv' spec.json

# What is typed before Tab, and what the last word then is.
cases=(
    'tra|train'
    'ad|adb'
    '--vers|--version'
    'train spec.json --time-l|--time-limit'
    'eval run --time-l|--time-l'
    'train --force sp|spec.json'
    'train spec.json --data my|my data.csv'
    'train spec.json --data=sp|--data=spec.json'
    'train spec.json --epochs sp|sp'
    'train --item eval --lora-r|--lora-rank'
    'info --gemm op|openblas'
    'info --isa port|portable'
    "train --lr=1 two-t|$PREFIX/share/ttrain/models/two-tower.json"
    'adb -s phone --det|--detach'
    'adb -s phone pre|predict'
    'adb train spec.json --resu|--resume'
    'adb collect --fo|--force'
)

# type_into SHELL: after Tab, each line is made a call of `last`, which records its last word.
type_into() {
    {
        until [[ -e $work/ready-${1%% *} ]] || ((SECONDS > 120)); do sleep 0.05; done
        printf 'ttrain %s\t\001last \n' "${cases[@]%|*}"
        echo exit
    } | timeout 120 script --quiet --command "$1" /dev/null >"$work/screen"
    cat "$work/words"
    rm "$work/words"
}

complete_in_bash() {
    cat >"$work/.bashrc" <<'END'
. "$PREFIX/share/bash-completion/completions/ttrain"
last() { echo "${*: -1}" >>~/words; }
touch ~/ready-bash
END
    type_into 'bash -i'
}

complete_in_zsh() {
    cat >"$work/.zshrc" <<'END'
fpath=("$PREFIX/share/zsh/site-functions" $fpath)
autoload -U compinit && compinit -u -D && bindkey -e
last() { print -r -- "${@[-1]}" >>~/words }
touch ~/ready-zsh
END
    type_into 'zsh -d -i'
}

complete_in_fish() {
    fish /dev/stdin "${cases[@]%|*}" <<'END'
source $PREFIX/share/fish/vendor_completions.d/ttrain.fish
for line in $argv
    set -l offers (complete -C "ttrain $line" | string split -f 1 \t) (string split ' ' -- $line)[-1]
    echo $offers[1]
end
END
}

for shell in bash zsh fish; do
    diff <(printf '%s\n' "${cases[@]#*|}") <("complete_in_$shell") ||
        { echo "$shell completed otherwise than expected" >&2 && exit 1; }
done

page=$(mandoc -T ascii -O width=200 "$PREFIX/share/man/man1/ttrain.1" | sed 's/.\x08//g')
for command in $(ttrain --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p'); do
    section=$(sed -n "/^   $command\$/,/^ \{0,3\}[a-zA-Z]/p" <<<"$page")
    for word in "ttrain $command" $(ttrain "$command" --help | grep -oE '^  -[-a-z]+'); do
        [[ $section == *"$word"* ]] || { echo "the man page's $command lacks $word" >&2 && exit 1; }
    done
done
