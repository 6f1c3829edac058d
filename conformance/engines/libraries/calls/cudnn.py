"""cuDNN's graph API, through its frontend."""

import itertools
from collections.abc import Sequence
from typing import Any

import cudnn


def version() -> str:
    return f"{cudnn.backend_version_string()} with frontend {cudnn.__version__}"


class Graph:
    """`tensors` has a type, a shape and strides by name. A node is an operation, its inputs and its settings.

    The first node takes tensors alone, and each later one starts from the value of the one before.
    """

    def __init__(
        self, handle: Any, tensors: dict, nodes: list, output: str, compute: str, barred: Sequence[str]
    ) -> None:
        self.handle = handle
        accumulator = getattr(cudnn.data_type, compute)
        pointwise = accumulator if compute == "DOUBLE" else cudnn.data_type.FLOAT
        self.graph = cudnn.pygraph(handle=handle, intermediate_data_type=pointwise, compute_data_type=pointwise)
        self.tensors: list[tuple[str, Any]] = []
        values: list[Any] = []
        for operation, names, settings in nodes:
            inputs = [self.describe(name, *tensors[name]) for name in names]
            extra = {} if values else {"compute_data_type": accumulator}
            values = [getattr(self.graph, operation)(*values, *inputs, **self.with_enums(settings), **extra)]
            values[0].set_dim(tensors[output][1]).set_stride(tensors[output][2])
        values[0].set_output(True).set_data_type(getattr(cudnn.data_type, tensors[output][0]))
        self.tensors.append((output, values[0]))
        self.graph.validate()
        self.graph.build_operation_graph()
        self.graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.B, cudnn.heur_mode.FALLBACK])
        self.graph.deselect_numeric_notes([getattr(cudnn.numerical_note, note) for note in barred])
        self.plans = [self.graph.get_plan_name_at_index(i) for i in range(self.graph.get_execution_plan_count())]

    def describe(self, name: str, type: str, shape: list[int], strides: list[int]) -> Any:
        tensor = self.graph.tensor(name=name, dim=shape, stride=strides, data_type=getattr(cudnn.data_type, type))
        self.tensors.append((name, tensor))
        return tensor

    @staticmethod
    def with_enums(settings: dict) -> dict:
        enums = {"convolution_mode": cudnn._compiled_module.convolution_mode, "mode": cudnn.reduction_mode}
        return {key: getattr(enums[key], value) if key in enums else value for key, value in settings.items()}

    def build(self, plan: str) -> int:
        """Returns the bytes of workspace that the plan needs."""
        self.graph.build_plan_at_index(self.plans.index(plan))
        return self.graph.get_workspace_size_plan_at_index(self.plans.index(plan))

    def execute(self, plan: str, pointers: dict[str, int], workspace: int) -> None:
        bound = {tensor: pointers[name] for name, tensor in self.tensors}
        self.graph.execute_plan_at_index(bound, workspace, self.plans.index(plan), handle=self.handle)


WORKSPACE_FILLS = itertools.cycle([255, 71, 1])  # 255 makes a NaN of every type


def run_plan(t: dict[str, Any], plan: str, **description: Any) -> None:
    """On PyTorch's tensors. The workspace starts dirty, and the bytes around it must stay as they were."""
    graph, guard, byte = Graph(cudnn.create_handle(), **description), 1 << 16, next(WORKSPACE_FILLS)
    memory = t[description["output"]].new_empty(0).byte().new_full([graph.build(plan) + 2 * guard], byte)
    graph.execute(plan, {name: tensor.data_ptr() for name, tensor in t.items()}, memory[guard:].data_ptr())
    if (memory[:guard] != byte).any() or (memory[-guard:] != byte).any():
        raise SystemExit("memory outside the workspace was written")
