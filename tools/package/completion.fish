# Completion of ttrain for fish. A row of _ttrain_words is "PARENT WORD KIND HELP".

# Prints the command that the line has reached, and then the kind of its operand.
function _ttrain_place
    set -l place ttrain command
    for word in (commandline -opc)[2..-1]
        set -l start (string escape --style=regex -- "$place[1] $word ")
        if set -l kind (string replace -rf -- "^$start(\S+).*" '$1' $_ttrain_words)
            string match -q -- '-*' $word; or set place $word $kind
        end
    end
    printf '%s\n' $place
end

function _ttrain_offer
    set -l place (_ttrain_place)
    switch $place[2]
        case command
            string replace -rf -- "^$place[1] ([^-]\S*) \S+ " '$1\t' $_ttrain_words
        case model file
            __fish_complete_path (commandline -ct)
    end
    if test $place[2] = model; and set -l folder (ttrain info 2>/dev/null | string replace -rf '^models +' '')
        printf '%s\tinstalled\n' $folder/*.json
    end
end

complete -c ttrain -f -a '(_ttrain_offer)'
for row in $_ttrain_words
    set -l fields (string split -m 3 ' ' -- $row)
    set -l option -c ttrain -n "test (_ttrain_place)[1] = $fields[1]" -d $fields[4]
    switch $fields[2]
        case '--*'
            set -a option -l (string sub -s 3 -- $fields[2])
        case '-*'
            set -a option -s (string sub -s 2 -- $fields[2])
        case '*'
            continue
    end
    switch $fields[3]
        case file
            set -a option -r -F
        case isa
            set -a option -x -a '(ttrain info | string replace -rf ".*usable: (.*)." \'$1\' | string split " ")'
        case gemm
            set -a option -x -a 'native openblas'
        case text
            set -a option -x
    end
    complete $option
end
