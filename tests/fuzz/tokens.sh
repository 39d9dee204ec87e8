#!/bin/sh
# Text data in each layout, for tokens.c's models, alone and followed by later data.
set -eu
cd "$1"

seed() {
    for model in $1; do
        { printf %s "$model" && "$2"; } >"$model-$2"
        { printf %s "$model" && "$2" && printf '\f' && "$3"; } >"$model-$2-$3"
    done
}

chats() {
    echo '{"messages": [{"role": "user", "content": "ab"}, {"role": "assistant", "content": "b a"}]}'
    echo '{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "</s>"}]}'
    echo '{"prompt": "a", "completion": "bb"}'
    echo '{"instruction": "b", "input": "a", "output": "a a"}'
    echo '{"text": "<s>a b a b a b a b a b a b a b a b</s>"}'
}
records() {
    echo '[{"text": "a b", "kind": "a", "size": 1.5},'
    echo ' {"text": "B", "kind": "b", "size": 2}, {"text": "ba", "kind": "a", "size": null}]'
}
table() { printf 'kind,text,size\r\na,"a, b",1\r\nb,ab ab,2.5\r\na,b,3\r\nb,bb a,4\r\n'; }
prose() { printf 'a b ab\nb \303\251 a a\n\nab ab b a b b a\nb a b a\n'; }

seed '0 1 8' chats prose
seed '0 3 9' prose chats
seed '2 4 6 7 <' records table
seed '2 4 5 6 7 = B D E' table records
seed '4 5 7' table prose
