"""Text encoders' folders give their own libraries' outputs from text, and follow peft's losses."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch import Tensor, nn
from torch.nn import functional

from pretrained.folders import ROWS, follow_peft, predict, published, roughen
from pretrained.originals import TEXT
from pretrained.rig import Check, Finding, Rig, compare

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKENIZERS = {
    "bert": "google-bert/bert-base-uncased",
    "distilbert": "distilbert/distilbert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
LABELS = ["red", "green", "blue"]  # not in the order that ttrain would give them

WORDS = TEXT.read_text().split()
FIRST = [" ".join(WORDS[3 * row : 3 * row + 2 + row * 7 % 23]) for row in range(ROWS)]
FIRST[1] = "Où est la gare? Привет, 世界 🙂"
SECOND = [" ".join(WORDS[2 * row + 5 : 2 * row + 8 + row * 5 % 11]) for row in range(ROWS)]
CLASSES = torch.tensor([(row + row // 4) % len(LABELS) for row in range(ROWS)])


def write_table(rig: Rig, rows: int = ROWS) -> str:
    """Returns the option that names it."""
    with (rig.folder / "rows.csv").open("w", newline="") as file:
        table = zip(FIRST, SECOND, (LABELS[label] for label in CLASSES), strict=True)
        csv.writer(file).writerows([("first", "second", "label"), *list(table)[:rows]])
    return "--data=rows.csv"


def tokenize(folder: Path, *columns: list[str]) -> transformers.BatchEncoding:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return tokenizer(*columns, padding=True, return_tensors="pt")


def mean_pool(model: nn.Module, batch: transformers.BatchEncoding) -> Tensor:
    mask = batch["attention_mask"][..., None]
    return (model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)


def compare_embeddings(rig: Rig, folder: Path, what: str) -> Finding:
    theirs = SentenceTransformer(str(folder)).encode(FIRST[:6], convert_to_tensor=True)
    ours = predict(rig, folder, write_table(rig, 6), "--text=first")
    return compare(f"{what} {list(theirs.shape)}", ours, theirs)


def compare_logits(rig: Rig, folder: Path, pairs: bool) -> Finding:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        theirs = model(**tokenize(folder, FIRST[:6], *[SECOND[:6]] * pairs)).logits
    ours = predict(rig, folder, write_table(rig, 6), "--text=first", *["--text=second"] * pairs)
    return compare(f"logits of {'pairs' if pairs else 'texts'} {list(theirs.shape)}", ours, theirs)


def check_embeddings(repository: str, rig: Rig) -> Iterator[Finding]:
    """sentence-transformers takes the mean of a model that names no pooling, as ttrain does."""
    yield compare_embeddings(rig, published(repository), "embeddings")


def check_classifier(repository: str, pairs: bool, rig: Rig) -> Iterator[Finding]:
    yield compare_logits(rig, published(repository), pairs)


def make_random(rig: Rig, family: str, kind: type) -> Path:
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(published(TOKENIZERS[family]))
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    own = (
        {"hidden_dim": 48, "seq_classif_dropout": 0, "activation": "relu"}
        if family == "distilbert"
        else {"intermediate_size": 48, "hidden_act": "gelu_new" if family == "bert" else "gelu"}
    )
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), id2label=dict(enumerate(LABELS)), **sizes, **own
    )
    model = kind.from_config(config)  # type: ignore[attr-defined]
    roughen(model)
    model.save_pretrained(rig.folder / family)
    tokenizer.save_pretrained(rig.folder / family)
    return rig.folder / family


def follow_classifier(rig: Rig, folder: Path) -> Finding:
    """A new head has the labels in order of their names."""
    base = transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3)
    names = LABELS if list(base.config.id2label.values()) == LABELS else sorted(LABELS)
    targets = torch.tensor([names.index(label) for label in LABELS])[CLASSES]

    def loss(model: nn.Module, rows: slice) -> Tensor:
        logits = model(**tokenize(folder, FIRST[rows])).logits
        return functional.cross_entropy(logits, targets[rows])

    options = [write_table(rig), "--text=first", "--target=label"]
    return follow_peft(rig, folder, options, base, loss)


def check_family(family: str, rig: Rig) -> Iterator[Finding]:
    folder = make_random(rig, family, transformers.AutoModelForSequenceClassification)
    yield compare_logits(rig, folder, pairs=False)
    yield compare_logits(rig, folder, pairs=True)
    yield follow_classifier(rig, folder)


def check_pooling(rig: Rig) -> Iterator[Finding]:
    encoder = modules.Transformer(str(make_random(rig, "distilbert", transformers.AutoModel)))
    for modes in (["cls"], ["max"], ["mean_sqrt_len_tokens"], ["mean", "max", "cls"]):
        stack = [encoder, modules.Pooling(32, tuple(modes))]
        stack += [modules.Normalize()] * (len(modes) > 1)
        folder = rig.folder / "-".join(modes)
        SentenceTransformer(modules=stack).save(str(folder), create_model_card=False)
        yield compare_embeddings(rig, folder, " and ".join(modes))


def check_tuning(rig: Rig) -> Iterator[Finding]:
    """With a new head, and then on pairs."""
    folder = published(MINILM)
    yield follow_classifier(rig, folder)

    def loss(model: nn.Module, rows: slice) -> Tensor:
        first, second = (
            functional.normalize(mean_pool(model, tokenize(folder, texts[rows])))
            for texts in (FIRST, SECOND)
        )
        return functional.cross_entropy(first @ second.T / 0.05, torch.arange(len(first)))

    options = [write_table(rig), "--text=first", "--text=second"]
    yield follow_peft(rig, folder, options, transformers.AutoModel.from_pretrained(folder), loss)


EMBEDDERS = {
    "minilm": MINILM,
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e5": "intfloat/e5-small-v2",
    **TOKENIZERS,
}
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

CHECKS: dict[str, Check] = {
    **{f"encoders/{name}": partial(check_embeddings, at) for name, at in EMBEDDERS.items()},
    "encoders/sst-2": partial(check_classifier, SST2, False),
    "encoders/ms-marco": partial(check_classifier, "cross-encoder/ms-marco-MiniLM-L6-v2", True),
    **{f"encoders/random-{family}": partial(check_family, family) for family in TOKENIZERS},
    "encoders/pooling": check_pooling,
    "encoders/tuning": check_tuning,
}
