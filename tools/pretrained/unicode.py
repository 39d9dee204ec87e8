"""Writes lib/text/tokenizer/corrections.inc: python tools/pretrained/unicode.py > FILE

The parts of `tokenizers` were built on Unicode versions from 8 to 17, and utf8proc and PCRE2 know
whichever their release does. This asks `tokenizers` about every character, and lists those where
its answer is not the one that both an old Unicode (Python's) and a new one (`regex`'s) give.
"""

import bisect
import itertools
import struct
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex
from tokenizers import Regex, normalizers, pre_tokenizers

# The other planes are empty or private.
CODES = [*range(0x80, 0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0xE1000)]
TEXT = "".join(map(chr, CODES))
CATEGORIES = sorted({unicodedata.category(character) for character in TEXT})
# PCRE2 alone takes the Mongolian vowel separator for a space.
FALSE_SPACE = "\u180e"


class Row(NamedTuple):
    traits: str
    to_lower: int
    category: str  # for patterns; empty if every version agrees


def categories(select: Callable[[str], str]) -> dict[str, str]:
    return {found: name for name in CATEGORIES for found in select(rf"\p{{{name}}}+")}


def select_with_oniguruma(pattern: str) -> str:
    split = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return "".join(piece for piece, _ in split.pre_tokenize_str(TEXT))


def derived_traits(category: str) -> str:
    """As derive_traits in unicode.c."""
    traits = {
        "P": category[0] == "P",
        "A": category == "Mn",
        "M": category[0] == "M",
        "C": category in ("Cc", "Cf", "Co"),
        "N": category[0] == "N",
        "W": category[0] in "LM" or category in ("Nd", "Nl", "Pc"),
    }
    return "".join(letter for letter, holds in traits.items() if holds)


def make_probes() -> dict[str, Callable[[str], bool]]:
    def splits(splitter: pre_tokenizers.PreTokenizer, c: str) -> bool:
        return len(splitter.pre_tokenize_str(f"a{c}a")) > 1

    punctuation, digits = pre_tokenizers.Punctuation(), pre_tokenizers.Digits()
    words, marks, nfkd = pre_tokenizers.Whitespace(), normalizers.StripAccents(), normalizers.NFKD()
    accents = normalizers.BertNormalizer(False, False, True, False)
    clean = normalizers.BertNormalizer(True, False, False, False)
    has_forms = regex.compile(r"[\P{Decomposition_Type=None}\P{Canonical_Combining_Class=0}]")
    return {
        "P": lambda c: splits(punctuation, c),
        "A": lambda c: not accents.normalize_str(c),
        "M": lambda c: not marks.normalize_str(c),
        "C": lambda c: c != "\ufffd" and not clean.normalize_str(c),
        "N": lambda c: splits(digits, c),
        "W": lambda c: not splits(words, c),
        "I": lambda c: (
            bool(has_forms.match(c))
            and all(nfkd.normalize_str(text) == text for text in ("\u0345" + c, c + "\u0334"))
        ),
    }


def make_grapheme_eraser() -> normalizers.Normalizer:
    """A charsmap whose one key, "a", erases the grapheme that it starts."""
    units = [0] * 512
    units[0] = 256 << 10
    units[256 ^ ord("a")] = 1 << 10 | 1 << 8 | ord("a")
    units[256 ^ ord("a") ^ 1] = 1 << 31
    return normalizers.Precompiled(struct.pack("<513I", 4 * len(units), *units) + b"\0")


def corrections(old: dict[str, str]) -> Iterator[tuple[int, Row]]:
    new = categories(lambda pattern: "".join(regex.findall(pattern, TEXT)))
    oniguruma = categories(select_with_oniguruma)
    probes, lowercase = make_probes(), normalizers.Lowercase()
    graphemes = make_grapheme_eraser()
    for c in TEXT:
        if new[c] == "Cn":
            continue
        traits = "".join(letter for letter, probe in probes.items() if probe(c))
        lower = lowercase.normalize_str(c)
        agreed = old[c] == new[c] == oniguruma[c] and c != FALSE_SPACE
        if not agreed or traits != derived_traits(old[c]) or lower != c.lower():
            traits += "" if graphemes.normalize_str("a" + c) else "J"
            yield ord(c), Row(traits, ord(lower) - ord(c), "" if agreed else oniguruma[c])


def main() -> None:
    old = {c: unicodedata.category(c) for c in TEXT}
    rows = dict(corrections(old))
    # For each category and length in UTF-8. The unassigned are a gap in Greek, and noncharacters.
    models = {("Cn", 2): [0x378], ("Cn", 3): [0xFDD0], ("Cn", 4): [0x1FFFE]}
    for c in TEXT:
        if old[c] != "Cn" and not (ord(c) in rows and rows[ord(c)].category):
            models.setdefault((old[c], len(c.encode())), []).append(ord(c))

    entries = []
    runs = itertools.groupby(enumerate(rows.items()), lambda x: (x[1][0] - x[0], x[1][1]))
    for (_, row), run in runs:
        codes = [code for _, (code, _) in run]
        stand_in = 0
        if row.category:
            alike = models[row.category, len(chr(codes[0]).encode())]
            stand_in = alike[max(bisect.bisect(alike, codes[0]) - 1, 0)]
        traits = "|".join(row.traits) or "0"
        entries.append(
            f"{{{codes[0]:#x}, {codes[-1]:#x}, {traits}, {row.to_lower}, {stand_in:#x}}},"
        )

    print("/* Written by tools/pretrained/unicode.py. unicode.c explains the columns. */")
    print("/* clang-format off */")
    for start in range(0, len(entries), 2):
        print(" ".join(entries[start : start + 2]))


if __name__ == "__main__":
    main()
