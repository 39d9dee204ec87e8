"""The specs that are measured: those in workloads/, and the same at odd sizes."""

import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "workloads"
NAMES = ("mlp", "online", "cnn", "resnet8", "dscnn", "recommender", "lstm", "gpt")

# No new size is a multiple of a vector's 8 or 16 lanes.
ODD_WIDTHS = {16: 20, 32: 44, 64: 77, 128: 177, 256: 177, 512: 531, 2000: 1777}
WIDTH_KEYS = (
    "channels",
    "embedding_dim",
    "groups",
    "hidden_size",
    "num_embeddings",
    "out_channels",
    "out_features",
    "width",
)
ODD_SIZES = dict.fromkeys(WIDTH_KEYS, ODD_WIDTHS) | {
    "batch_size": {12: 7, 32: 37, 64: 37},
    "num_heads": {4: 3},
}


def spec_path(name: str) -> Path:
    return FOLDER / f"{name}.json"


def at_odd_sizes(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: at_odd_sizes(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [at_odd_sizes(item) for item in value]
    return ODD_SIZES.get(key, {}).get(value, value)


def write_odd_spec(name: str, folder: Path) -> Path:
    path = folder / "odd" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(at_odd_sizes(json.loads(spec_path(name).read_bytes())), indent=2))
    return path
