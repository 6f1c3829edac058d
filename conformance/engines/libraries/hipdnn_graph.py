"""A problem as a graph of hipDNN's frontend."""

from types import ModuleType
from typing import Any

from conformance.engines.libraries.planar import planar_axes, planar_view
from conformance.errors import Unsupported
from conformance.problem import Problem, Step, Tensor

_TYPES = {
    "fp64": "DOUBLE",
    "fp32": "FLOAT",
    "fp16": "HALF",
    "bf16": "BFLOAT16",
    "fp8e4m3": "FP8_E4M3",
    "fp8e5m2": "FP8_E5M2",
    "fp8e4m3fnuz": "FP8_E4M3_FNUZ",
    "fp8e5m2fnuz": "FP8_E5M2_FNUZ",
    "int32": "INT32",
    "int8": "INT8",
    "uint8": "UINT8",
}
# Each post-op's mode, and the setters of its numbers.
POST_OPS = {
    "bias": ("ADD",),
    "scale": ("MUL",),
    "relu": ("RELU_FWD",),
    "leaky_relu": ("RELU_FWD", "set_relu_lower_clip_slope"),
    "clip": ("RELU_FWD", "set_relu_lower_clip", "set_relu_upper_clip"),
    "sigmoid": ("SIGMOID_FWD",),
    "tanh": ("TANH_FWD",),
    "silu": ("SWISH_FWD",),
    "gelu": ("GELU_FWD",),
    "gelu_tanh": ("GELU_APPROX_TANH_FWD",),
    "add": ("ADD",),
    "mul": ("MUL",),
    "min": ("MIN",),
    "max": ("MAX",),
}


class Description:
    """`graph` is ready to validate. `uids` has the id of each buffer's tensor in it."""

    def __init__(self, frontend: ModuleType, p: Problem) -> None:
        self._frontend, self._problem = frontend, p
        self.uids = {name: uid for uid, name in enumerate(p.inputs | p.outputs, 1)}
        self.graph = frontend.Graph()
        self.graph.set_name(p.id)
        self._pointwise_type = self._type("fp64" if p.signature.accumulator.name == "fp64" else "fp32")
        self.graph.set_compute_data_type(self._type(p.signature.accumulator.name))
        self.graph.set_intermediate_data_type(self._pointwise_type)
        self.graph.set_io_data_type(self._type(p.output.type.name))

        value = self._convolution()
        for step in p.steps:
            self._place(value, p.output)
            value = self._post_op(value, step)
        self._bind(value, p.output_name, p.output).set_output(True)

    def _convolution(self) -> Any:
        p, conv = self._problem, self._problem.plain
        kind, names = {
            "fwd": ("fprop", (conv.x_name, conv.w_name)),
            "dgrad": ("dgrad", (conv.y_name, conv.w_name)),
            "wgrad": ("wgrad", (conv.y_name, conv.x_name)),
        }[conv.direction]
        node = getattr(self._frontend, f"Conv{kind.title()}Attributes")()
        node.set_name(kind)
        node.set_stride(planar_axes(p.stride, 1))
        node.set_dilation(planar_axes(p.dilation, 1))
        node.set_padding(planar_axes(p.pad_before, 0))
        if p.pad_after != p.pad_before:
            _member(node, "set_post_padding")(planar_axes(p.pad_after, 0))
        if p.flipped:
            _member(node, "set_convolution_mode")(self._frontend.ConvolutionMode.CONVOLUTION)
        return getattr(self.graph, f"conv_{kind}")(*(self._input(name) for name in names if name), node)

    def _post_op(self, value: Any, step: Step) -> Any:
        mode, *setters = POST_OPS[step.op.kind]
        node = self._frontend.PointwiseAttributes()
        node.set_name(str(step.op))
        node.set_mode(_member(self._frontend.PointwiseMode, mode))
        if self._pointwise_type != self.graph.get_compute_data_type():
            _member(node, "set_compute_data_type")(self._pointwise_type)
        for setter, number in zip(setters, step.op.parameters, strict=True):
            _member(node, setter)(number)
        operands = [self._input(step.operand)] if step.operand else []
        return self.graph.pointwise(value, *operands, node)

    def _input(self, name: str) -> Any:
        return self._bind(self._frontend.Tensor(), name, self._problem.inputs[name])

    def _bind(self, described: Any, name: str, tensor: Tensor) -> Any:
        self._place(described, tensor)
        return described.set_name(name).set_uid(self.uids[name]).set_data_type(self._type(tensor.type.name))

    def _place(self, described: Any, tensor: Tensor) -> None:
        """The frontend cannot infer a gradient's shape where the stride leaves a remainder, nor its groups."""
        shape, strides = planar_view(tensor)
        described.set_dim(shape).set_stride(strides)

    def _type(self, name: str) -> Any:
        return _member(self._frontend.DataType, _TYPES[name])


def _member(owner: Any, name: str) -> Any:
    """The binding has grown from release to release."""
    try:
        return getattr(owner, name)
    except AttributeError:
        raise Unsupported(f"this release of hipDNN's Python binding has no {name}") from None
