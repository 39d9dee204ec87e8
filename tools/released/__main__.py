"""python3 -m tools.released BUILD FOLDER, from the top folder, after `make`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from .data import write_data
from .families import FAMILIES, Family, Json

STEPS_TAKEN = 4  # one step into the second epoch
KEPT_KEYS = ("event", "step", "epoch", "lr", "rows", "steps", "status", "reason", "best_epoch")
METRICS = ("loss", "accuracy", "rmse", "mae", "r2", "perplexity", "at_10")
LIBRARIES = "libcjson minizip zlib libutf8proc libpcre2-8 libjpeg spng libexif"


class Maker:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder = build, folder

    def run(self, words: list[str], status: int = 0) -> str:
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != status:
            sys.exit(f"{' '.join(words)}: status {done.returncode}: {done.stderr}")
        return done.stdout

    def ttrain(self, line: str, status: int = 0) -> str:
        return self.run([str(self.build / "ttrain"), *line.split()], status)

    def observe(self, line: str) -> Json:
        """What a command prints, without what depends on the machine."""
        lines = self.ttrain(line).splitlines()
        if "--json" not in line:
            return {"command": line, "lines": lines}
        events = [
            {
                key: value
                for key, value in event.items()
                if key in KEPT_KEYS or key.endswith(METRICS)
            }
            for event in map(json.loads, lines)
            if event["event"] in ("step", "epoch", "done", "eval")
        ]
        return {"command": line, "events": events}

    def expect(self, name: str, data: str, training: str, *more: Json) -> bytes:
        """Records what is to hold for NAME.zip, as run.ttrain, before and after `training`.

        Returns the checkpoint that results.
        """
        shutil.copy(self.folder / f"{name}.zip", self.folder / "run.ttrain")
        uses = [f"eval run.ttrain --data data/{data} --json"]
        if data.endswith(".txt"):
            uses.append("generate run.ttrain --prompt the --length 6 --top-k 1")
        else:
            uses.append(f"predict run.ttrain --data data/{data}")
        lines = [*uses, f"{training} --out run.ttrain --json", *uses]
        checks = [*more, *map(self.observe, lines)]
        text = ",\n".join(json.dumps(check, ensure_ascii=False) for check in checks)
        (self.folder / f"{name}.expected.json").write_text(f"[\n{text}\n]\n", encoding="utf-8")
        result = (self.folder / "run.ttrain").read_bytes()
        (self.folder / "run.ttrain").unlink()
        return result

    def make_run(self, name: str, family: Family) -> None:
        (self.folder / f"{name}.json").write_text(json.dumps(family.spec) + "\n")
        train = f"train {name}.json {family.options}".strip()
        train += " --continue" if family.earlier_data else " --resume"
        if family.earlier_data:
            self.ttrain(f"{train} --data data/{family.earlier_data} --out {name}.zip")
            shutil.copy(self.folder / f"{name}.zip", self.folder / "unbroken.ttrain")
        train += f" --data data/{family.data}"
        for _ in range(STEPS_TAKEN):
            self.ttrain(f"{train} --out {name}.zip --time-limit 0.000001ms", status=3)
        resumed = self.expect(name, family.data, train)
        self.ttrain(f"{train} --out unbroken.ttrain")
        if (self.folder / "unbroken.ttrain").read_bytes() != resumed:
            sys.exit(f"{name}: the resumed run differs from an unbroken one")
        (self.folder / "unbroken.ttrain").unlink()

    def make_others(self) -> None:
        """These hold no run, so a new one starts from each."""
        self.ttrain("train keep-best.zip --data data/more-vectors.npz --out other.zip")
        self.ttrain("average keep-best.zip other.zip --out averaged.zip")
        self.ttrain("export resnet.zip --out other.onnx")
        trains = "--set loss.type=cross_entropy --set optimizer.type=sgd"
        self.ttrain(f"import other.onnx --out imported.zip {trains}")
        libraries = self.run(["pkg-config", "--libs", *LIBRARIES.split()]).split()
        source, include = Path(__file__).with_name("loop.c"), Path("include").resolve()
        command = ["cc", f"-I{include}", str(source), str(self.build / "libttrain.a"), *libraries]
        self.run([*command, "-pthread", "-ldl", "-lm", "-o", "other.program"])
        losses = [float(loss) for loss in self.run(["./other.program"]).split()]
        for path in self.folder.glob("other.*"):
            path.unlink()

        train = "train run.ttrain --force --steps 3 --data data/"
        self.expect("averaged", "vectors.npz", f"{train}vectors.npz")
        self.expect("inference", "vectors.npz", f"{train}vectors.npz")
        self.expect("own-loop", "vectors.npz", f"{train}vectors.npz", {"loop": losses})
        self.expect("imported", "pixels.npz", f"{train}pixels.npz")


def main() -> None:
    build, folder = (Path(word).resolve() for word in sys.argv[1:])
    folder.mkdir()  # a released format's fixtures are never made again
    write_data(folder / "data")
    maker = Maker(build, folder)
    for name, family in FAMILIES.items():
        maker.make_run(name, family)
    maker.make_others()


main()
