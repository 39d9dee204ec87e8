"""Model specs, and overrides of them."""

from case import accepted, expect, refused, write

Object = dict[str, object]

LINEAR: Object = {"type": "linear", "out_features": 4}
EXPANDED = "more than 500000 values, once its vars and blocks are expanded"


def inspect(layers: object, shape: tuple[int, ...] = (4,), **sections: object) -> str:
    trained = {"loss": {"type": "mse"}, "optimizer": {"type": "adam"}}
    write("m.json", {"inputs": {"x": {"shape": shape}}, "layers": layers, **trained, **sections})
    return "inspect m.json"


def repeated(layer: Object, count: int) -> Object:
    return {**layer, "repeat": count}


def multiplying_vars(first: object, width: int, levels: int) -> Object:
    return {"v0": first} | {f"v{i + 1}": [f"$v{i}"] * width for i in range(levels)}


@refused("a spec may have 16 MiB")
def long_file() -> str:
    return inspect([LINEAR], comment="x" * (16 << 20))


@refused("holds 8000001 JSON values; the limit is 500000")
def many_values() -> str:
    write("m.json", "[" + "0," * 7_999_999 + "0]")
    return "inspect m.json"


@refused("nested more than 64 deep")
def deep_json() -> str:
    write("m.json", "[" * 1_000_000)
    return "inspect m.json"


@expect(2, "nested more than 64 deep")
def deep_override() -> str:
    return inspect([LINEAR]) + " --set comment" + ".k" * 50_000 + "=1"


@refused("vars: expected at most 256, found 100000")
def many_vars() -> str:
    return inspect(["$v99999"] * 100_000, vars={f"v{i}": 1 for i in range(100_000)})


@refused("blocks: expected at most 256, found 257")
def many_blocks() -> str:
    return inspect([LINEAR], blocks={f"b{i}": {"layers": [LINEAR]} for i in range(257)})


@refused("blocks.b.args: expected at most 64, found 10000")
def many_arguments() -> str:
    block = {"args": {f"a{i}": 1 for i in range(10_000)}, "layers": [LINEAR]}
    return inspect([{"type": "b"}], blocks={"b": block})


@refused("blocks.b.inputs: expected 1 to 32, found 100000")
def many_block_inputs() -> str:
    block = {"inputs": [f"i{i}" for i in range(100_000)], "layers": [LINEAR]}
    return inspect([{"type": "b"}], blocks={"b": block})


@refused(EXPANDED)
def vars_that_multiply() -> str:
    return inspect(["$v9"], vars=multiplying_vars(0, 10, 9))


@refused(EXPANDED)
def vars_that_multiply_text() -> str:
    return inspect(["$v2"], vars=multiplying_vars("x" * 1_000_000, 100, 2))


@refused(EXPANDED)
def arguments_that_multiply() -> str:
    blocks = {
        f"b{i}": {"args": {"a": None}, "layers": [{"type": f"b{i + 1}", "a": ["$a"] * 9}]}
        for i in range(15)
    }
    return inspect([{"type": "b0", "a": 1}], blocks=blocks)


@refused(EXPANDED)
def long_option_in_a_repeated_block() -> str:
    block = {"layers": [{"type": "pad", "pad": [0] * 200_000}]}
    return inspect([repeated({"type": "b"}, 4000)], blocks={"b": block})


@refused("more than 8192 layers and blocks")
def blocks_that_multiply() -> str:
    blocks = {f"b{i}": {"layers": [{"type": f"b{i + 1}"}] * 9} for i in range(15)}
    return inspect([{"type": "b0"}], blocks={**blocks, "b15": {"layers": [LINEAR]}})


@refused("more than 8192 layers and blocks")
def many_repeats() -> str:
    return inspect([repeated(LINEAR, 2**31 - 1)])


@refused("has more than 256 bytes")
def long_name() -> str:
    return inspect([repeated({**LINEAR, "name": "n" * 1_000_000}, 8000)])


@refused("more than 65536 inputs in all")
def many_connections() -> str:
    return inspect([repeated({"type": "add", "inputs": ["x"] * 1024}, 8000)])


@refused("share: leads through more than 64 layers")
def long_chain_of_sharing() -> str:
    return inspect([LINEAR] + [{**LINEAR, "share": str(i)} for i in range(8000)])


@refused("more than 32768 weights and results")
def many_stacked_layers() -> str:
    lstm: Object = {"type": "lstm", "hidden_size": 4, "num_layers": 1024}
    return inspect([repeated(lstm, 8000)], (3, 4))


@refused("is too large")
def many_elements() -> str:
    return inspect([{"type": "relu"}], (1 << 20, 1 << 20))


@refused("is too large")
def long_axis() -> str:
    return inspect([{"type": "flatten"}], (1 << 16, 1 << 16))


@refused("is too large")
def shape_that_overflows() -> str:
    return inspect([{"type": "relu"}], (2**31 - 1,) * 7)


@refused(r"the model has \d+ parameters; the limit is")
def many_parameters() -> str:
    return inspect([repeated({**LINEAR, "out_features": 1 << 14}, 5000)])


@refused("too large")
def wide_padding() -> str:
    conv = {"type": "conv2d", "out_channels": 1, "kernel_size": 2}
    return inspect([{**conv, "dilation": 2**31 - 4, "padding": 2**30 - 2}], (64, 1, 1))


@refused("may multiply to at most 16777216")
def long_strides() -> str:
    conv = {"type": "conv_transpose2d", "out_channels": 1, "kernel_size": 1, "stride": 100_000}
    return inspect([conv], (1, 2, 2))


@refused("1000000 positions of 64 features are more than 8388608")
def many_rotary_positions() -> str:
    return inspect([{"type": "rotary_embedding"}], (1_000_000, 64), train={"batch_size": 1})


@refused("tables of angles take more than 96 MiB")
def many_rotary_tables() -> str:
    layers = [{"type": "rotary_embedding", "theta": 2 + i} for i in range(8000)]
    return inspect(layers, (4096, 64), train={"batch_size": 1})


@refused("100000 globs .* are too many")
def many_globs() -> str:
    return inspect([repeated(LINEAR, 8000)], train={"freeze": ["*.w*"] * 100_000})


@refused("150 globs .* are too many")
def costly_globs() -> str:
    layer = repeated({**LINEAR, "name": "a" * 240}, 100)
    return inspect([layer], train={"freeze": ["*" + "a" * 120 + ".99.b*"] * 150})


@refused(r"m.json: out of memory: it needs \d+ MiB, and this machine allows")
def weights_beyond_the_memory() -> str:
    inspect([repeated({**LINEAR, "out_features": 2048}, 64)])
    return "bench m.json"


@refused(r"m.json: out of memory: it needs \d+ MiB, and this machine allows")
def activations_beyond_the_memory() -> str:
    inspect([{**LINEAR, "out_features": 1 << 16}, LINEAR], train={"batch_size": 2048})
    return "bench m.json"


@refused("did you mean")
def mistyped_name_among_many() -> str:
    return inspect([repeated({**LINEAR, "name": "n" * 200}, 8000), {**LINEAR, "inputs": "n" * 199}])


@accepted()
def one_weight_for_many_labels() -> str:
    loss = {"type": "binary_cross_entropy_with_logits", "pos_weight": 2}
    return inspect([{"type": "relu"}], (100_000_000,), loss=loss, train={"batch_size": 1})


@accepted()
def deep_model() -> str:
    return inspect([repeated(LINEAR, 8190)])


@accepted()
def deep_model_with_adapters() -> str:
    return inspect([repeated(LINEAR, 8000)], lora={"match": "*", "rank": 2})


@accepted()
def views_of_views() -> str:
    return inspect([LINEAR] + [{"type": "reshape", "shape": s} for s in [[2, 2], [4, 1]] * 4000])


@accepted()
def sparse_table_with_many_readers() -> str:
    lookup = {"type": "embedding", "num_embeddings": 9, "embedding_dim": 4, "sparse": True}
    layers: list[Object] = [{**lookup, "name": "sum0"}]
    for i in range(8):
        names = [f"e{i}_{j}" for j in range(1000)]
        layers += [{**lookup, "name": name, "inputs": "x", "share": "sum0"} for name in names]
        layers += [{"type": "add", "name": f"sum{i + 1}", "inputs": [f"sum{i}", *names]}]
    inputs = {"x": {"shape": [4], "dtype": "int64"}}
    return inspect(layers, inputs=inputs, optimizer={"type": "sgd", "lr": 0.1})


@refused("the least --memory-limit that would do")
def long_chain_to_compute_again() -> str:
    # The gradient of a sum reads nothing, so only the last of them is ever needed again.
    layers = [LINEAR, repeated({"type": "add", "other": 1}, 8000), repeated(LINEAR, 8)]
    return inspect(layers, (4096, 4)) + " --memory-limit 1M"


@accepted()
def dense_connections() -> str:
    return inspect([LINEAR] + [{"type": "cat", "dim": 1, "inputs": ["0"] * 1024}] * 60)


@accepted()
def many_lookups() -> str:
    lookup = {"type": "embedding", "num_embeddings": 9, "embedding_dim": 4, "inputs": "x"}
    return inspect([lookup] * 8000, inputs={"x": {"shape": [4], "dtype": "int64"}})


@accepted("computed twice")
def deep_model_under_a_memory_limit() -> str:
    block = {"layers": [{**LINEAR, "out_features": 64}, {"type": "batch_norm1d"}]}
    call = inspect([repeated({"type": "b"}, 400)], (64, 64), blocks={"b": block})
    return call + " --memory-limit 100M"
