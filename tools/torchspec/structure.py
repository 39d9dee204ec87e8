"""A spec's structure (vars, blocks, args, repeat, named inputs, share) as one module.

Blocks are expanded into a flat list of steps. Each layer is run on a small sample as it is built,
which gives the next one its input sizes.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchspec.layers import build_layer
from torchspec.layers.functions import FreeParameter
from torchspec.values import Options, section, substitute, variables_of

SAMPLE_ROWS = 2
STRUCTURE_KEYS = ("type", "name", "inputs", "repeat", "share")


class Step(NamedTuple):
    """One layer. Values are numbered: the model's inputs, then each step's output."""

    layer: nn.Module
    reads: list[int]


class Model(nn.Module):
    """The spec's network, with ttrain's names in its state_dict.

    A null length, or a var that the data would supply, must be filled in beforehand.
    """

    def __init__(self, spec: Options, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        # One plain attribute, so that few names are closed to layers.
        self._network = network = _Network(spec, dtype)
        for name, layer in sorted(network.layers.items()):
            _attach(self, name, layer)
        self.train()

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.compile_outputs([None])(*inputs)[0]

    def sample(self, name: str | None) -> Tensor:
        """A tensor shaped like a named input or layer, or like the output, at a batch of 2."""
        return self._network.samples[self._network.number(name)]

    def compile_outputs(self, names: list[str | None]) -> Callable[..., list[Tensor]]:
        """A function from the inputs to the named values, where None is the model's output.

        Like a hand-written forward(), it lets go of each value after its last use.
        """
        steps = self._network.steps
        wanted = [self._network.number(name) for name in names]
        last_reader = {value: i for i, step in enumerate(steps) for value in step.reads}
        releases = [
            {value for value in step.reads if last_reader[value] == i and value not in wanted}
            for i, step in enumerate(steps)
        ]

        def run(*inputs: Tensor) -> list[Tensor]:
            values = dict(enumerate(inputs))
            for number, (step, spent) in enumerate(zip(steps, releases, strict=True), len(inputs)):
                values[number] = step.layer(*[values[value] for value in step.reads])
                for value in spent:
                    del values[value]
            return [values[value] for value in wanted]

        return run

    def activate_in_place(self, keep: list[str | None]) -> None:
        """Lets a ReLU overwrite a product or norm that only it reads, unless that is in `keep`."""
        network = self._network
        readers = Counter(value for step in network.steps for value in step.reads)
        readers.update(network.number(name) for name in keep)
        makers = dict(enumerate(network.steps, len(network.samples) - len(network.steps)))
        for layer, (value, *_) in network.steps:
            if isinstance(layer, nn.ReLU) and readers[value] == 1 and value in makers:
                layer.inplace = isinstance(
                    makers[value].layer, nn.Linear | nn.Conv2d | nn.BatchNorm2d
                )


class _Network:
    """Expands a spec. `layers` and `numbers` are keyed by full name."""

    def __init__(self, spec: Options, dtype: torch.dtype) -> None:
        self.blocks: Options = spec.get("blocks", {})
        self.variables = variables_of(spec)
        self.dtype = dtype
        self.steps: list[Step] = []
        self.layers: dict[str, nn.Module] = {}
        inputs = section(spec, "inputs")
        self.numbers = {name: number for number, name in enumerate(inputs)}
        self.samples = [
            torch.zeros(
                [SAMPLE_ROWS, *options["shape"]],
                dtype=torch.int64 if options.get("dtype") == "int64" else dtype,
            )
            for options in inputs.values()
        ]
        self.output = self.add_list(spec["layers"], "", self.variables, None, 0)

    def number(self, name: str | None) -> int:
        return self.output if name is None else self.numbers[name]

    def add_list(
        self, entries: list[Options], prefix: str, scope: Options, share: str | None, previous: int
    ) -> int:
        """Adds a list of layers, whose names begin with `prefix`. Returns its output."""
        for index, written in enumerate(entries):
            entry = substitute(written, scope)
            name = entry.get("name", str(index))
            reads = [self.numbers[prefix + source] for source in entry.get("inputs", [])]
            previous, *others = reads or [previous]
            source = entry.get("share", share and f"{share}.{name}")
            for copy in [f".{i}" for i in range(entry["repeat"])] if "repeat" in entry else [""]:
                full_name = prefix + name + copy
                previous = self.add(entry, full_name, self.twin(source, copy), [previous, *others])
                self.numbers[full_name] = previous
            self.numbers[prefix + name] = previous
        return previous

    def twin(self, source: str | None, copy: str) -> str | None:
        """What a copy shares: the same copy of a source that is repeated too, else all of it."""
        return source + copy if source and source + copy in self.numbers else source

    def add(self, entry: Options, name: str, share: str | None, reads: list[int]) -> int:
        options = {key: value for key, value in entry.items() if key not in STRUCTURE_KEYS}
        if entry["type"] in self.blocks:
            return self.add_block(self.blocks[entry["type"]], options, name, share, reads)
        inputs = [self.samples[value] for value in reads]
        layer = build_layer(entry["type"], options, inputs).to(self.dtype).eval()
        if share:
            _tie(layer, self.layers[share])
        with torch.no_grad():
            self.samples.append(layer(*inputs))
        self.layers[name] = layer
        self.steps.append(Step(layer, reads))
        return len(self.samples) - 1

    def add_block(
        self, block: Options, given: Options, name: str, share: str | None, reads: list[int]
    ) -> int:
        declared = block.get("args", {})
        if unknown := given.keys() - declared.keys():
            raise ValueError(f"{name}: unknown arguments {sorted(unknown)}")
        if missing := [key for key in declared if declared[key] is None and key not in given]:
            raise ValueError(f"{name}: missing arguments {missing}")
        defaults = {key: value for key, value in declared.items() if key not in given}
        scope = self.variables | substitute(defaults, self.variables) | given
        for input_name, value in zip(block.get("inputs", ["input"]), reads, strict=True):
            self.numbers[f"{name}.{input_name}"] = value
        return self.add_list(block["layers"], f"{name}.", scope, share, reads[0])


def _tie(layer: nn.Module, source: nn.Module) -> None:
    """Swaps in the source's tensors as plain attributes, which a state_dict does not list."""
    for key, _ in [*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)]:
        if (tensor := getattr(source, key, None)) is not None:
            delattr(layer, key)
            vars(layer)[key] = tensor
    for key, child in layer.named_children():
        _tie(child, source.get_submodule(key))


def _attach(parent: nn.Module, name: str, layer: nn.Module) -> None:
    """Hangs a layer at its dotted name. add_module() would refuse names such as "train"."""
    *path, last = name.split(".")
    for part in path:
        child = parent._modules.get(part)
        if child is None:
            child = parent._modules[part] = nn.Module()
        parent = child
    if isinstance(layer, FreeParameter) and layer.bare_name:
        setattr(parent, last, layer.weight)
        return
    parent._modules[last] = layer
