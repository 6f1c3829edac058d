"""ONNX Runtime on the CPU, with its default graph optimisations."""

from typing import Any

import onnx
import onnx.parser
import onnxruntime


def version() -> str:
    return str(onnxruntime.__version__)


def run_model(t: dict[str, Any], text: str, constants: dict[str, tuple[int, ...]]) -> None:
    """Weights are constants of the model, as in real use: only then are they packed and their nodes fused."""
    model = onnx.parser.parse_model(text)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if "x" in t and t["x"].dtype == "uint8":  # without this, pairs of products may saturate in 16 bits
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.add_session_config_entry("mlas.enable_gemm_fastmath_arm64_bfloat16", "0")
    arrays = {name: t[name].reshape(shape) for name, shape in constants.items()}
    shared = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        options.add_initializer(name, shared[name])
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, values in ((binding.bind_input, model.graph.input), (binding.bind_output, model.graph.output)):
        for value in values:
            array = t[value.name]
            bind(value.name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
