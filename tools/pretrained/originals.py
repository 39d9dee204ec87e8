"""The published models as their own libraries run them, each with data that suits it."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional

from parity.problem import Tensors
from torchspec import Options

ROOT = Path(__file__).parents[2]
TEXT = ROOT / "LICENSE"  # English that does not change


@dataclass(frozen=True)
class Original(ABC):
    name: str  # of its spec in models/
    repository: str
    batch_size: int  # for fine-tuning
    tuning: tuple[str, ...] = ("--set=vars.dropout=0",)  # options that make a run comparable

    def spec(self) -> Options:
        return json.loads((ROOT / "models" / f"{self.name}.json").read_text())

    def arguments(self) -> list[str]:
        """Those that give ttrain the spec and the published file."""
        weights = hf_hub_download(self.repository, "model.safetensors")
        return [str(ROOT / "models" / f"{self.name}.json"), f"--init={weights}"]

    @abstractmethod
    def load(self) -> nn.Module:
        """In float32, and in evaluation mode."""

    @abstractmethod
    def data(self, rows: int, large: bool = False) -> Tensors:
        """The spec's inputs, and any target as y. Fine-tuning takes the smaller rows."""

    @abstractmethod
    def output(self, model: nn.Module, batch: Tensors) -> Tensor: ...

    def loss(self, model: nn.Module, batch: Tensors) -> Tensor:
        """In training, without dropout."""
        logits = self.output(model, batch)
        return functional.cross_entropy(logits.flatten(0, -2), batch["y"].flatten())


class ImageClassifier(Original):
    def load(self) -> nn.Module:
        return timm.create_model(f"hf-hub:{self.repository}", pretrained=True).eval()

    def data(self, rows: int, large: bool = False) -> Tensors:
        generator = torch.Generator().manual_seed(0)
        blots = 255 * torch.rand(rows, 3, 16, 16, generator=generator)
        pixels = functional.interpolate(blots, 224 if large else 64, mode="bilinear")
        return {"x": pixels.byte(), "y": torch.randint(1000, (rows,), generator=generator)}

    def output(self, model: nn.Module, batch: Tensors) -> Tensor:
        settings = timm.data.resolve_model_data_config(model)
        mean, std = (torch.tensor(settings[key]).view(3, 1, 1) for key in ("mean", "std"))
        pixels = (batch["x"] / 255 - mean) / std
        return model(pixels.to(next(model.parameters()).dtype))

    def loss(self, model: nn.Module, batch: Tensors) -> Tensor:
        return super().loss(model.train(), batch)


class LanguageModel(Original):
    def load(self) -> nn.Module:
        return transformers.AutoModelForCausalLM.from_pretrained(
            self.repository, dtype=torch.float32
        )

    def data(self, rows: int, large: bool = False) -> Tensors:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.repository)
        ids = torch.tensor(tokenizer(" ".join(TEXT.read_text().split()))["input_ids"])
        windows = ids.unfold(0, 101 if large else 17, 8)[:rows]
        return {"input_ids": windows[:, :-1], "y": windows[:, 1:]}

    def output(self, model: nn.Module, batch: Tensors) -> Tensor:
        return model(batch["input_ids"]).logits


class SentenceEncoder(Original):
    def load(self) -> nn.Module:
        return transformers.AutoModel.from_pretrained(self.repository, add_pooling_layer=False)

    def data(self, rows: int, large: bool = False) -> Tensors:
        """Phrases of several lengths, so that there is padding, each paired with the next words."""
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.repository)
        words = TEXT.read_text().split()
        data: Tensors = {}
        for prefix, first in (("", 0), ("pair_", 8)):
            spans = [(first + 3 * row, (20 if large else 3) * (1 + row % 3)) for row in range(rows)]
            phrases = [" ".join(words[start : start + length]) for start, length in spans]
            tokens = tokenizer(phrases, padding=True, return_tensors="pt")
            data |= {prefix + name: tokens[name] for name in ("input_ids", "attention_mask")}
        return data

    def output(self, model: nn.Module, batch: Tensors, prefix: str = "") -> Tensor:
        mask = batch[f"{prefix}attention_mask"]
        states = model(batch[f"{prefix}input_ids"], attention_mask=mask).last_hidden_state
        return functional.normalize((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))

    def loss(self, model: nn.Module, batch: Tensors) -> Tensor:
        cosines = self.output(model, batch) @ self.output(model, batch, "pair_").T
        return functional.cross_entropy(20 * cosines, torch.arange(len(cosines)))


RESNET18 = ImageClassifier(
    "resnet18", "timm/resnet18.a1_in1k", 16, ("--set=vars.size=64", "--set=vars.classes=1000")
)
MINILM = SentenceEncoder("minilm", "sentence-transformers/all-MiniLM-L6-v2", 4)
DISTILGPT2 = LanguageModel("distilgpt2", "distilbert/distilgpt2", 2)
SMOLLM2 = LanguageModel("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", 2)
ORIGINALS = [RESNET18, MINILM, DISTILGPT2, SMOLLM2]
