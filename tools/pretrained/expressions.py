"""Random Jinja, within the part that ttrain interprets."""

import random
import re

PRELUDE = (
    "{% set s = ' Héllo, wörld\\'s \\n' %}{% set n = 7 %}{% set l = [3, 1, 2] %}"
    "{% set d = {'a': 1.0, 'b': [none, true], 'c': 'x\"\\t\\u00a0😀'} %}"
    "{% set ms = [{'role': 'user', 'c': 'x'}, {'role': 'tool'}] %}{% set ns = namespace(v=0) %}"
    "{% macro m(p, q=5) %}{{ p }}{{ q }}{{ a }}{% endmacro %}"
)

# A capital letter stands for an expression: an Integer, a Number, a String, a List, a Boolean or
# Anything. In each pair, the first has no such letters.
GRAMMAR = {
    "I": (
        "n; 0; 1; 2; -3; 1_0",
        "I + I; I - I; I * I; I // I; I % I; I ** 2; -I; N|int; I|abs; S|length; L|count; "
        "S.find(S); S.count('l'); [I, I]|max; [I, I]|sum; I if B else I; I|string|int",
    ),
    "N": (
        "0.5; 1e-5; 2.50; n; d.a",
        "I; N + N; N - N; N * N; N / N; N // N; N % N; N|round; N|float; N|round(0, 'ceil')",
    ),
    "S": (
        "s; ''; 'a,b,,c'; ','; '\\n'; d.c; 'x' 'y'; '\\x41\\q'",
        "S + S; A ~ A; S * 2; S|trim; S.lstrip(S); S.rstrip(); S[I:]; S[:I]; S[I:I:-2]; S|upper; "
        "S|title; S.title(); S|capitalize; S.replace('l', S); S|replace(',', A, 1); L|join(S); "
        "A|string; A|tojson; A|tojson(indent=2); A|tojson(true, separators=(',', ':')); "
        "S|reverse; m(A); m(q=A); S or S; u|default(S); S|default(S, true)",
    ),
    "L": (
        "l; []; d.b; ms; d.keys()|list; d|items|list",
        "[A, A]; L + L; L[I:]; L[::-1]; L[I:I]; S|list; S.split(); S.split(',', I); "
        "range(I % 5)|list; range(I % 9, 0, -2)|list; L|select|list; L|reject('eq', A)|list; "
        "L|map('string')|list; L|reverse|list; ms|selectattr('role', 'in', S)|list; "
        "ms|map(attribute='c', default=S)|list",
    ),
    "B": (
        "true; False; u is defined; d.items is defined",
        "not A; B and B; B or B; A == A; A != A; N < N <= N; S >= S; S in S; A not in L; S in d; "
        "S.startswith(S); S.endswith((S, S)); I is odd; I is divisibleby 3; A is none; "
        "A is string; A is not mapping; A is number; A is iterable; A is sequence; A is false",
    ),
    "A": (
        "none; d; (); u",
        "I; N; S; L; B; (A,); {S: A}; L[I]; S[I]; d[S]; d.get(S, A); L|first; L|last; A and A",
    ),
}


def expression(chance: random.Random, kind: str, depth: int) -> str:
    pattern = chance.choice(GRAMMAR[kind][depth > 0].split("; "))
    return re.sub(
        r"\b[INSLBA]\b",
        lambda part: f"({expression(chance, part[0], depth - chance.randint(1, 2))})",
        pattern,
    )


def statement(chance: random.Random, depth: int, in_loop: bool = False) -> str:
    """Has every kind of white space around its tags, and every way to trim it."""

    def tag(code: str, start: str = "{%", end: str = "%}") -> str:
        spaces = ["", "", " ", "\n", "  \n  ", "\t", "x", "\n\n", "\r\n"]
        signs = ["", "", "-"] + ["+"] * (start != "{{")
        before, after = chance.choices(spaces, k=2)
        return f"{before}{start}{chance.choice(signs)} {code} {chance.choice(signs)}{end}{after}"

    def block(loops: bool = in_loop) -> str:
        return "".join(statement(chance, depth - 1, loops) for _ in range(chance.randrange(3)))

    names = ["a", "b", "ns.v"]
    shown = [*names, "i"] + ["loop.index", "loop.last", "loop.previtem"] * in_loop
    jump = chance.choice(["break", "continue"]) if in_loop else "set a = 2"
    loop = chance.choice(["i in l", "i in []", "i in l if i > 1", "i, b in d.items()"])
    makers = [
        lambda: tag(chance.choice(shown), "{{", "}}"),
        lambda: tag("note", "{#", "#}"),
        lambda: tag(f"set {chance.choice(names)} = {chance.choice(['1', 'b ~ 0', 'm(i)'])}"),
        lambda: tag("if i == 1") + tag(jump) + tag("endif"),
        lambda: (
            tag("if a") + block() + tag("elif i") + block() + tag("else") + block() + tag("endif")
        ),
        lambda: tag(f"for {loop}") + block(True) + tag("else") + block() + tag("endfor"),
        lambda: tag(f"set {chance.choice(names)}") + block(False) + tag("endset"),
    ]
    return chance.choice(makers if depth > 0 else makers[:4])()
