"""ONNX Runtime, with all its graph optimisations, and with its input and output bound once."""

from functools import partial

import numpy as np
import onnxruntime

from bench import Record
from bench.peers.serving import Peer, cross_entropy, keep_heap, serve


class OnnxRuntime(Peer):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        keep_heap()

    def predict(self, model: str, batch: str) -> Record:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        arrays = np.load(batch)
        [output] = session.get_outputs()
        [logits] = session.run(None, {"x": arrays["x"]})
        # The binding does not keep its values alive.
        self.values = x, y = [
            onnxruntime.OrtValue.ortvalue_from_numpy(array)
            for array in (arrays["x"], np.zeros_like(logits))
        ]
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", x)
        binding.bind_ortvalue_output(output.name, y)
        step = partial(session.run_with_iobinding, binding)
        step()
        self.steps = {"ONNX Runtime": step}
        return {"ONNX Runtime": {"losses": [cross_entropy(y.numpy(), arrays["y"])]}}


if __name__ == "__main__":
    serve(OnnxRuntime)
