#!/bin/sh
# Templates and expressions, each with a record in every layout.
set -eu
cd "$1"

count=0
seed() {
    for record in \
        '{"messages": [{"role": "user", "content": [{"type": "text", "text": "é</s>"}]},
            {"role": "assistant", "reasoning": "r", "tool_calls": [{"n": 1.0}]}], "tools": [{}]}' \
        '{"system": "s", "conversations": [{"from": "human", "value": " q "},
            {"from": "function_call", "value": "{\"name\": \"f\"}", "weight": 1}], "tools": "[]"}' \
        '{"prompt": "q", "completion": [{"role": "assistant", "content": ""}], "n": -3}' \
        '{"instruction": "q", "input": "i", "output": "a", "history": [["b", "c"]], "text": "a"}'; do
        count=$((count + 1))
        printf '%s\f%s\f%s' "$1" "$record" "${2-}" >"$count"
    done
}

seed '{% for m in messages %}<s>{{ m.role }}:{{ m.content|trim }}{{ m.tool_calls|d([])|tojson(indent=1) }}</s>
{% endfor %}{{ "<s>assistant:" if add_generation_prompt }}' '{"eos_token": {"content": "</s>"}}'
seed '{%- macro f(a, b=2) -%} {{ a[::-1]|upper * b }} {%- endmacro %}{% set ns = namespace(n=0) %}
{% for m in messages if m.content is string %}{% set ns.n = ns.n + loop.index0 %}{# note #}
{% if ns.n > 9 %}{% break %}{% elif loop.last %}{% generation %}{{ f(m.content) }}{% endgeneration %}
{% else %}{% set t %}{{ m }}{% endset %}{{ t.split(",", 1)[-1].lstrip("\x20") }}{% endif %}{% endfor %}END'
seed '[n|d(7) // 2, 4 ** -0.5, 1e3 % 7, "1.5"|float|round, 1 < 2 in (true,), {"a": none}.items()|list]'
seed '[range(9, 0, -2)|reject("odd")|map("string")|join("-")|title, [{"a": 1}]|map(attribute="a")|max]'
seed '' '{"chat_template": [{"name": "default", "template": "{{ messages }}{{ bos_token }}"}], "bos_token": "<s>",
    "added_tokens_decoder": {"6": {"content": "<t>"}}, "extra_special_tokens": {"x_token": "<t>"}}'
seed ''
