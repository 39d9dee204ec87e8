# Completion of ttrain for zsh. A row of _ttrain_words is "PARENT WORD KIND HELP".

local parent=ttrain operand=command value word row folder
local -a fields choices program=(${~words[1]})

choices=("${(@)words[2,CURRENT-1]}")
compset -P 1 '--[^=]##=' && choices+=(${IPREFIX%=})
for word in $choices; do
    fields=(${=_ttrain_words[(r)${(b)parent} ${(b)word} *]})
    if [[ -n $value ]]; then
        value=
    elif (( ! $#fields )); then
        [[ $operand != model || $word == -* ]] || operand=file
    elif [[ $word != -* ]]; then
        parent=$word operand=$fields[3]
    elif [[ $fields[3] != nothing ]]; then
        value=$fields[3]
    fi
done

if [[ -z $value && ( $PREFIX == -* || $operand == (command|nothing) ) ]]; then
    choices=()
    for row in ${(M)_ttrain_words:#$parent *}; do
        fields=($=row)
        choices+=("$fields[2]:$fields[4,-1]")
    done
    _describe "$parent" choices
    return
fi
case ${value:-$operand} in
model)
    _files && return
    # A name that starts no file here may start an installed model's.
    folder=$($program info 2>/dev/null | sed -n 's/^models  *//p')
    [[ -n $folder && -n $PREFIX ]] && compadd -U -f -- $folder/$PREFIX*(N)
    ;;
file) _files ;;
isa) compadd -- $($program info 2>/dev/null | sed -n 's/.*(usable: \(.*\))/\1/p') ;;
gemm) compadd native openblas ;;
*) return 1 ;;
esac
