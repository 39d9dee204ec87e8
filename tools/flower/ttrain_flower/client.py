"""The client: each message becomes a checkpoint, on which ttrain trains or evaluates.

It holds no spec of its own, so every client has the labels and sizes of the server's checkpoint.
"""

import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from .checkpoint import read_arrays, read_training_rows, write_checkpoint

app = ClientApp()


class TtrainError(Exception):
    """ttrain failed. Flower passes the message on to the server's log."""


def run_ttrain(context: Context, *words: str | Path) -> dict[str, Any]:
    """Gives the command's last event. Its warnings go to the node's standard error."""
    program = str(context.node_config.get("ttrain", "ttrain"))
    done = subprocess.run([program, *words, "--json"], stdout=subprocess.PIPE, check=False)
    lines = done.stdout.splitlines()
    event = json.loads(lines[-1]) if lines and lines[-1].endswith(b"}") else {}
    # A round that --time-limit has cut short still counts.
    if done.returncode != 0 and event.get("reason") != "time_limit":
        raise TtrainError(f"ttrain: {event.get('message', f'exit status {done.returncode}')}")
    return event


def run_on_data(context: Context, *words: str | Path) -> dict[str, Any]:
    """Runs the command where the node computes, with the node's own options."""
    node = context.node_config
    phone = ["adb", "-s", str(node["serial"])] if "serial" in node else []
    return run_ttrain(context, *phone, *words, *shlex.split(str(node.get("options", ""))))


def training_data(context: Context) -> str:
    if "data" not in context.node_config:
        raise ValueError("this node has no data; start it with --node-config 'data=\"PATH\"'")
    return str(context.node_config["data"])


@contextmanager
def received_checkpoint(message: Message, context: Context) -> Iterator[Path]:
    """Its path is the same in every round, so that on a phone it replaces the one before."""
    folder = Path(tempfile.gettempdir(), f"ttrain-flower-{context.run_id}-{context.node_id}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        path, content = folder / "start.ttrain", message.content
        write_checkpoint(path, content.config_records["config"], content.array_records["arrays"])
        yield path
    finally:
        shutil.rmtree(folder)


@app.train()
def train(message: Message, context: Context) -> Message:
    seed = str(message.content.config_records["config"]["server-round"])
    # A start's own length is that of a whole run. The options that follow override these.
    options = ["--seed", seed, "--set", "train.epochs=1"]
    options += shlex.split(str(context.run_config["train-options"]))
    with received_checkpoint(message, context) as start:
        trained, checked = start.with_name("trained.ttrain"), start.with_name("checked.ttrain")
        data = training_data(context)
        run_on_data(context, "train", start, "--data", data, "--out", trained, *options)
        # FedAvg sees only arrays. This refuses a run whose labels or model are not the start's.
        run_ttrain(context, "average", start, trained, "--weights", "0,1", "--out", checked)
        metrics = MetricRecord({"num-examples": read_training_rows(trained)})
        reply = RecordDict({"arrays": read_arrays(checked), "metrics": metrics})
    return Message(reply, reply_to=message)


@app.evaluate()
def evaluate(message: Message, context: Context) -> Message:
    data = str(context.node_config.get("test-data") or training_data(context))
    with received_checkpoint(message, context) as start:
        event = run_on_data(context, "eval", start, "--data", data)
    metrics = MetricRecord({"num-examples": event.pop("rows")})
    for name, value in event.items():
        if isinstance(value, int | float):
            metrics[name] = float(value)
    return Message(RecordDict({"metrics": metrics}), reply_to=message)
