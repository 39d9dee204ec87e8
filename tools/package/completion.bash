# Completion of ttrain for bash. A row of _ttrain_words is "PARENT WORD KIND HELP".
# shellcheck shell=bash disable=SC2154

# Sets $kind to what follows word $2 of command $1.
_ttrain_find() {
    local row
    for row in "${_ttrain_words[@]}"; do
        [[ $row == "$1 $2 "* ]] || continue
        row=${row#"$1 $2 "}
        kind=${row%% *}
        return 0
    done
    return 1
}

# Offers those of its arguments that start with $current.
_ttrain_offer() {
    local word
    for word; do
        [[ $word != "$current"* ]] || COMPREPLY+=("$word")
    done
}

# A name that starts no file here may start an installed model's.
_ttrain_offer_models() {
    local folder model
    [[ $current && $current != */* && ! $(compgen -f -- "$current") ]] || return 0
    folder=$("$program" info 2>/dev/null | sed -n 's/^models  *//p')
    [[ $folder ]] || return 0
    while IFS= read -r model; do
        COMPREPLY+=("$model")
    done < <(compgen -f -- "$folder/$current")
}

_ttrain() {
    local program=${1/#\~/$HOME} current=$2 parent=ttrain operand=command value='' kind word row
    COMPREPLY=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        # bash makes a word of the "=" in --data=PATH.
        if [[ $value ]]; then
            [[ $word == = ]] || value=''
        elif ! _ttrain_find "$parent" "$word"; then
            [[ $operand != model || $word == -* ]] || operand='file'
        elif [[ $word != -* ]]; then
            parent=$word operand=$kind
        elif [[ $kind != nothing ]]; then
            value=$kind
        fi
    done

    if [[ ! $value && ($current == -* || $operand == command || $operand == nothing) ]]; then
        for row in "${_ttrain_words[@]}"; do
            [[ $row == "$parent "* ]] || continue
            row=${row#* }
            _ttrain_offer "${row%% *}"
        done
        return 0
    fi
    # shellcheck disable=SC2046 # a list of words
    case ${value:-$operand} in
    model) compopt -o default -o filenames && _ttrain_offer_models ;;
    file) compopt -o default ;;
    isa) _ttrain_offer $("$program" info 2>/dev/null | sed -n 's/.*(usable: \(.*\))/\1/p') ;;
    gemm) _ttrain_offer native openblas ;;
    esac
    return 0
}

complete -F _ttrain ttrain
