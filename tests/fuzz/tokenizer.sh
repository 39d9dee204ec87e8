#!/bin/sh
# A small tokenizer of each family, which between them have every kind of step. Each comes alone,
# for the changes to whole JSON values, and with a text.
set -eu
cd "$1"

# seed NAME NORMALIZERS PRE_TOKENIZERS POST_PROCESSOR DECODERS MODEL
seed() {
    cat >"$1" <<END
{"added_tokens": [{"content": "<s>", "special": true, "lstrip": true, "normalized": false},
  {"content": "[SEP]", "special": true, "rstrip": true, "normalized": true},
  {"content": "Aa", "single_word": true}, {"content": "\\n", "rstrip": true}],
 "normalizer": {"type": "Sequence", "normalizers": [$2]},
 "pre_tokenizer": {"type": "Sequence", "pretokenizers": [$3]},
 "post_processor": $4, "decoder": {"type": "Sequence", "decoders": [$5]}, "model": {$6}}
END
    { cat "$1" && printf '\fab <s>a\314\201\355\225\234  b.[SEP]'; } >"$1-text"
}

template='{"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [0]}},
  "single": [{"SpecialToken": {"id": "s", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
  "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]}'
metaspace='{"type": "Metaspace", "replacement": "_", "prepend_scheme": "first", "split": true}'

seed byte-level '{"type": "NFC"}' \
    '{"type": "Split", "pattern": {"Regex": "(?i:s)|\\p{N}{1,3}|[^\\s\\p{L}]+|\\s*(?!\\S)"},
      "behavior": "Isolated", "invert": false}, {"type": "Digits", "individual_digits": true},
     {"type": "ByteLevel", "add_prefix_space": true, "use_regex": true}' \
    '{"type": "RobertaProcessing", "cls": ["a", 0], "sep": ["b", 1]}' '{"type": "ByteLevel"}' \
    '"vocab": {"a": 0, "b": 1, "ab": 2, "\u0120": 3, "\u00e2": 4, "\u0124": 5, "abab": 6},
     "merges": ["a b", "ab ab"], "ignore_merges": true'
seed byte-fallback '{"type": "Prepend", "prepend": "_"},
     {"type": "Replace", "pattern": {"String": " "}, "content": "_"}' '' "$template" \
    '{"type": "Replace", "pattern": {"Regex": "_"}, "content": " "}, {"type": "ByteFallback"},
     {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}' \
    '"type": "BPE", "unk_token": "?", "fuse_unk": true, "byte_fallback": true,
     "vocab": {"?": 0, "<": 1, "s": 2, ">": 3, "<s": 4, "<s>": 5, "<0x81>": 6, "<0xCC>": 7},
     "merges": [["<", "s"], ["<s", ">"]]'
seed wordpiece '{"type": "BertNormalizer", "lowercase": true}, {"type": "StripAccents"}' \
    '{"type": "BertPreTokenizer"}, {"type": "Whitespace"}' \
    '{"type": "BertProcessing", "cls": ["a", 0], "sep": ["b", 1]}' '{"type": "WordPiece"}' \
    '"unk_token": "?", "max_input_chars_per_word": 5, "continuing_subword_prefix": "##",
     "vocab": {"?": 0, "a": 1, "##b": 2, "##ab": 3, "!": 4}'
seed unigram '{"type": "Precompiled", "precompiled_charsmap": "DAAAAACAAQBhDQAAAAAAgHh5AA=="},
     {"type": "NFKD"}, {"type": "Strip", "strip_left": true, "strip_right": true}' \
    "{\"type\": \"Punctuation\", \"behavior\": \"Contiguous\"}, $metaspace" "$template" "$metaspace" \
    '"unk_id": 0, "byte_fallback": true, "vocab": [["?", 0], ["<s>", 0], ["_", -1.5], ["xyb", -2e0],
     ["b", -3], ["<0x21>", -9]]'
printf '[UNK]\n[CLS]\n[SEP]\na\n##b\n' >word-list
