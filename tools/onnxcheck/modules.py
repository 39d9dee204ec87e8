"""The PyTorch modules that are exported to ONNX: each layer family, and whole networks."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torchvision import models

from torchspec import Model, Options

WORKLOADS = Path(__file__).parents[2] / "bench" / "workloads"

SMALL_TRANSFORMER: Options = {
    "vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2,
    "max_position_embeddings": 12, "initializer_range": 0.3, "use_cache": False,
    "bos_token_id": None, "eos_token_id": None,
}  # fmt: skip

Inputs = Callable[[int], list[Tensor]]


@dataclass(frozen=True)
class Subject:
    build: Callable[[], nn.Module]
    inputs: Inputs  # a batch of so many rows
    opset: int = 11  # the oldest that the TorchScript exporter can write it in
    layers: str = ""  # types that the imported spec must have, however the file spells them
    changed_by_folding: bool = False  # a default export has other parameters than the module


def numbers(*shape: int) -> Inputs:
    return lambda rows: [torch.randn(rows, *shape)]


def ids(count: int, *shape: int) -> Inputs:
    return lambda rows: [torch.randint(count, (rows, *shape))]


def padded(length: int, width: int) -> Inputs:
    """Sequences, and a mask that is 1 up to each one's end."""
    return lambda rows: [
        torch.randn(rows, length, width),
        (torch.arange(length) < torch.randint(1, length + 1, (rows, 1))).float(),
    ]


class Wired(nn.Module):
    """Named parts, and a function of the module and its inputs."""

    def __init__(self, run: Callable[..., Tensor], **parts: nn.Module | nn.Parameter) -> None:
        super().__init__()
        self.run = run
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x: Tensor) -> Tensor:
        return self.run(self, x)


class Masked(Wired):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        return self.run(self, x, mask)


class Transformer(nn.Module):
    """One of transformers' models, with its inputs by position and its scores alone."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor, mask: Tensor, types: Tensor | None = None) -> Tensor:
        scores: Tensor = self.model(input_ids=x, attention_mask=mask, token_type_ids=types).logits
        return scores


def sentences(count: int) -> Inputs:
    """The first `count` of a tokenizer's ids, mask and token types. Id 0 is BERT's padding_idx."""
    return lambda rows: [
        torch.randint(1, 50, (rows, 7)),
        padded(7, 1)(rows)[1].long(),
        torch.randint(2, (rows, 7)),
    ][:count]


def bert() -> nn.Module:
    config = transformers.BertConfig(
        **SMALL_TRANSFORMER,
        intermediate_size=32,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
    )
    return Transformer(transformers.BertForSequenceClassification(config))


def gpt2() -> nn.Module:
    config = transformers.GPT2Config(**SMALL_TRANSFORMER, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    return Transformer(transformers.GPT2LMHeadModel(config))


def dense() -> nn.Module:
    activations = [nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Hardswish(), nn.PReLU(), nn.ELU()]
    hidden = [layer for activation in activations for layer in (nn.Linear(8, 8), activation)]
    return nn.Sequential(
        *hidden, nn.Linear(8, 6, bias=False), nn.Flatten(), nn.Dropout(0.25), nn.Linear(30, 7),
        nn.BatchNorm1d(7), nn.Hardsigmoid(), nn.Linear(7, 4, bias=False),
    )  # fmt: skip


def images() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8, momentum=0.3), nn.ReLU6(),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.Conv2d(8, 8, (2, 4), padding="same", groups=2),
        nn.PReLU(8), nn.AvgPool2d(3, 1, 1), nn.ConvTranspose2d(8, 6, 3, 2, 1, 1, groups=2),
        nn.Conv2d(6, 6, 3, (2, 1), 2, dilation=2, padding_mode="reflect"),
        nn.AvgPool2d(2, 2, 1, count_include_pad=False), nn.AdaptiveAvgPool2d(1), nn.Flatten(),
    )  # fmt: skip


def signals() -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(3, 8, 5, 2, 2), nn.BatchNorm1d(8), nn.LeakyReLU(), nn.MaxPool1d(2),
        nn.ConvTranspose1d(8, 4, 4, 2, 1), nn.AvgPool1d(2), nn.Upsample(scale_factor=2),
        nn.Upsample(size=12, mode="linear"), nn.AdaptiveMaxPool1d(1),
    )  # fmt: skip


def resizing() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(2, 3, 1), nn.Upsample(scale_factor=2), nn.Upsample((8, 10), mode="bilinear"),
        nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True),
        nn.Upsample((8, 6), mode="bicubic"), nn.Upsample((9, 11)),
    )  # fmt: skip


def norms() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(2, 6, 1), nn.GroupNorm(3, 6), nn.Tanh(), nn.InstanceNorm2d(6, affine=True),
        nn.Tanh(), nn.GroupNorm(2, 6, affine=False), nn.LayerNorm([4, 5]), nn.Tanh(),
        nn.LayerNorm(5, bias=False), nn.Tanh(), nn.LayerNorm(5, elementwise_affine=False),
    )  # fmt: skip


class RootMeanSquare(nn.Module):
    """As language models write it out; the TorchScript exporter cannot write nn.RMSNorm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


def tied() -> nn.Module:
    table, head = nn.Embedding(11, 8), nn.Linear(8, 11)
    head.weight = table.weight
    return Wired(
        lambda m, x: m.head(m.norm(m.twice(m.twice(m.table(x)).tanh()))),
        table=table, twice=nn.Linear(8, 8), norm=RootMeanSquare(8), head=head,
    )  # fmt: skip


def recurrent(
    kind: type[nn.RNNBase], read: Callable[..., Tensor], width: int, **options: object
) -> nn.Module:
    """`read` takes what the layer returns to `width` features."""
    layer: Callable[..., nn.Module] = kind
    return Wired(
        lambda m, x: m.head(read(*m.rnn(x))),
        rnn=layer(4, 6, batch_first=True, **options), head=nn.Linear(width, 3),
    )  # fmt: skip


def encoder_layer(**options: object) -> nn.Module:
    layer: Callable[..., nn.Module] = nn.TransformerEncoderLayer
    return layer(8, 2, 12, dropout=0.0, batch_first=True, **options)


def causal_encoder() -> nn.Module:
    mask = nn.Transformer.generate_square_subsequent_mask(6)
    return Wired(
        lambda m, x: m.layer(x, mask, is_causal=True),
        layer=encoder_layer(norm_first=True, activation="gelu"),
    )


def heads(x: Tensor) -> Tensor:
    return x.view(x.shape[0], x.shape[1], 2, 4).transpose(1, 2)


def attend(m: nn.Module, x: Tensor, **options: object) -> Tensor:
    run: Callable[..., Tensor] = functional.scaled_dot_product_attention
    query, key, value = map(heads, m.get_submodule("qkv")(x).split(8, dim=2))
    return run(query, key, value, **options).transpose(1, 2).flatten(2)


def attend_by_hand(m: nn.Module, x: Tensor) -> Tensor:
    query, key, value = map(heads, m.get_submodule("qkv")(x).split(8, dim=2))
    scores = (query @ key.transpose(-2, -1) / 2).masked_fill(
        torch.ones(6, 6).tril() == 0, -torch.inf
    )
    return (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)


def workload(name: str) -> Subject:
    spec = json.loads((WORKLOADS / f"{name}.json").read_text())
    [entry] = spec["inputs"].values()
    shape = entry["shape"]
    inputs = ids(256, *shape) if entry.get("dtype") == "int64" else numbers(*shape)
    return Subject(lambda: Wired(lambda m, x: m.net(x), net=Model(spec)), inputs, 14)


def small_vgg() -> nn.Module:
    """VGG-11's convolutions, with a classifier of megabytes in place of half a gigabyte."""
    model = models.vgg11(num_classes=10, init_weights=False)
    model.classifier[0], model.classifier[3] = nn.Linear(512 * 49, 32), nn.Linear(32, 4096)
    for weight in model.parameters():
        if weight.dim() > 1:
            nn.init.kaiming_normal_(weight)
    return model


SEQUENCE = numbers(5, 4)
TOKENS = numbers(6, 8)
PICTURE = numbers(3, 32, 32)
WHOLE, FUSED = "multihead_attention", "scaled_dot_product_attention"

SUBJECTS: dict[str, Subject] = {
    "dense": Subject(dense, numbers(5, 8), layers="linear gelu silu hardswish"),
    "images": Subject(images, numbers(3, 10, 12)),
    "signals": Subject(signals, numbers(3, 20)),
    "resizing": Subject(resizing, numbers(2, 3, 4)),
    "norms": Subject(
        norms, numbers(2, 4, 5), layers="group_norm layer_norm", changed_by_folding=True
    ),
    "tied": Subject(tied, ids(11, 5), layers="embedding rms_norm", changed_by_folding=True),
    "rnn": Subject(
        partial(recurrent, nn.RNN, lambda y, _: y, 6, nonlinearity="relu", bias=False), SEQUENCE
    ),
    "gru": Subject(partial(recurrent, nn.GRU, lambda _, h: h[-1], 6, num_layers=2), SEQUENCE),
    "gru-both-ways": Subject(
        partial(recurrent, nn.GRU, lambda y, _: y[:, -1], 12, bidirectional=True), SEQUENCE
    ),
    "lstm": Subject(partial(recurrent, nn.LSTM, lambda _, s: s[0].squeeze(0), 6), SEQUENCE),
    "lstm-both-ways": Subject(
        partial(
            recurrent, nn.LSTM, lambda _, s: torch.cat([s[0][-2], s[0][-1]], 1), 12,
            num_layers=2, bidirectional=True,
        ),
        SEQUENCE,
    ),
    "encoder": Subject(lambda: nn.Sequential(encoder_layer()), TOKENS, 14, WHOLE),
    "encoder-causal": Subject(causal_encoder, TOKENS, 14, WHOLE),
    "encoder-padded": Subject(
        lambda: Masked(
            lambda m, x, mask: m.layer(x, src_key_padding_mask=mask == 0), layer=encoder_layer()
        ),
        padded(6, 8),
        14,
        WHOLE,
    ),
    "attention-weights": Subject(
        lambda: Wired(
            lambda m, x: m.attention(x, x, x)[0],
            attention=nn.MultiheadAttention(8, 2, batch_first=True),
        ),
        TOKENS,
        13,
        WHOLE,
    ),
    "attention-causal": Subject(
        lambda: Wired(partial(attend, is_causal=True), qkv=nn.Linear(8, 24)), TOKENS, 14, FUSED
    ),
    "attention-padded": Subject(
        lambda: Masked(
            lambda m, x, mask: attend(m, x, attn_mask=mask[:, None, None] > 0), qkv=nn.Linear(8, 24)
        ),
        padded(6, 8),
        14,
        FUSED,
    ),
    "attention-by-hand": Subject(
        lambda: Wired(attend_by_hand, qkv=nn.Linear(8, 24)), TOKENS, 14, FUSED
    ),
    **{f"workload-{path.stem}": workload(path.stem) for path in sorted(WORKLOADS.glob("*.json"))},
    "transformers-bert": Subject(bert, sentences(3), 14, FUSED),
    "transformers-gpt2": Subject(gpt2, sentences(2), 14, "gelu", changed_by_folding=True),
    "mobilenet-v2": Subject(partial(models.mobilenet_v2, num_classes=10), PICTURE),
    "mobilenet-v3": Subject(partial(models.mobilenet_v3_small, num_classes=10), PICTURE),
    "vgg-11": Subject(small_vgg, numbers(3, 224, 224)),
    "resnet-18": Subject(partial(models.resnet18, num_classes=10), PICTURE),
    "vit": Subject(
        partial(models.VisionTransformer, 32, 8, 2, 2, 16, 32, num_classes=10), PICTURE, 14, WHOLE
    ),
}  # fmt: skip


def randomised(subject: Subject) -> nn.Module:
    """The same module each time, with no weight or statistic left at a value that hides a fault."""
    torch.manual_seed(0)
    module = subject.build()
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(0.2 * torch.randn_like(parameter))
        # Statistics that suit the weights keep a deep network's output from dying away.
        norms = [
            part for part in module.modules() if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d)
        ]
        momenta = [norm.momentum for norm in norms]
        for norm in norms:
            norm.momentum = 1
        if norms:
            module.train()(*subject.inputs(32))
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum
    return module.eval()
