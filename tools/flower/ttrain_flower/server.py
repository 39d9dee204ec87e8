"""The server: Flower's FedAvg, from one checkpoint to another. It needs no ttrain."""

from pathlib import Path

from flwr.app import ArrayRecord, Context
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

from .checkpoint import read_arrays, read_description, write_checkpoint

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    settings = context.run_config
    start, out = Path(str(settings["start"])), Path(str(settings["out"]))
    if out.exists():
        raise FileExistsError(f'{out} exists; remove it, or give another "out"')
    description, initial = read_description(start), read_arrays(start)

    def save(_round: int, arrays: ArrayRecord) -> None:
        """After each round, so that a server that is stopped loses at most one."""
        if arrays is not initial:
            partial = out.with_name(f".{out.name}.tmp")
            write_checkpoint(partial, description, arrays)
            partial.replace(out)

    clients = int(settings["clients"])
    strategy = FedAvg(
        min_train_nodes=clients, min_evaluate_nodes=clients, min_available_nodes=clients
    )
    result = strategy.start(
        grid,
        initial,
        num_rounds=int(settings["rounds"]),
        train_config=description,
        evaluate_config=description,
        evaluate_fn=save,
    )
    if not result.arrays:
        raise RuntimeError("no client finished a round; their errors are above")
