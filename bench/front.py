"""Times a new head on a frozen image model, with and without keeping each photo's features.

    python -m bench.front build/ttrain

It makes its own photos, and times whole processes: launch, decoding, probing and saving count.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = 4
KEEP_NOTHING = ["--set", "train.front_cache=0"]
RUNS = {
    "1 epoch": ["--epochs", "1"],
    "2 epochs, nothing kept": ["--epochs", "2", *KEEP_NOTHING],
    "10 epochs": ["--epochs", "10"],
}


def write_photos(folder: Path, count: int) -> None:
    """Smooth colours with some grain, which take about as long to decode as photos do."""
    generator = np.random.default_rng(0)
    grain = generator.integers(0, 24, (375, 500, 3), dtype=np.uint8)
    for number in range(count):
        coarse = Image.fromarray(generator.integers(0, 232, (12, 16, 3), dtype=np.uint8))
        pixels = np.asarray(coarse.resize((500, 375), Image.Resampling.BILINEAR)) + grain
        path = folder / f"class{number % CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, quality=85)


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ttrain")
    parser.add_argument("--model", default="timm/mobilenetv3_small_100.lamb_in1k")
    parser.add_argument("--photos", type=int, default=500)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_photos(Path(folder, "photos"), options.photos)
        train = [options.ttrain, "train", options.model, "--data", f"{folder}/photos"]
        train += ["--val", "0.2", "--out", f"{folder}/head.ttrain", "--force"]
        for threads in options.threads:
            times: dict[str, list[float]] = {name: [] for name in RUNS}
            for _ in range(options.rounds):
                for name, flags in RUNS.items():
                    times[name].append(seconds_of([*train, "--threads", str(threads), *flags]))
            medians = {name: statistics.median(each) for name, each in times.items()}
            for name, seconds in medians.items():
                ratio = seconds / medians["1 epoch"]
                print(f"threads {threads}  {name:<24}{seconds:7.2f} s {ratio:6.2f} x 1 epoch")


if __name__ == "__main__":
    main()
