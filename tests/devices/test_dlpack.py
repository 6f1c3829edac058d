import numpy as np
import pytest

from conformance.devices import DeviceBuffer
from conformance.devices.host import HostMemory
from conformance.errors import Unsupported
from conformance.problem import Problem, Tensor
from conformance.problem.types import FP32, TYPES

HOST = HostMemory()


def buffer_of(tensor):
    return DeviceBuffer(HOST.allocate(tensor.nbytes), tensor.nbytes, tensor, HOST.info)


@pytest.mark.parametrize("type", TYPES.values(), ids=str)
def test_pytorch_writes_through_the_strides(type):
    torch = pytest.importorskip("torch")
    tensor = Tensor.of(type, (1, 2, 3), (99, 1, 4))
    buffer = buffer_of(tensor)
    shared = torch.from_dlpack(buffer)
    assert (shared.data_ptr(), shared.stride()[1:], str(shared.dtype)) == (buffer.ptr, (1, 4), f"torch.{type.dtype}")
    shared.copy_(torch.arange(6).reshape(1, 2, 3))
    assert tensor.view(HOST.read(buffer.ptr, buffer.nbytes)).tolist() == [[[0, 1, 2], [3, 4, 5]]]


def test_a_consumer_of_the_older_protocol_is_served():
    torch = pytest.importorskip("torch")
    buffer = buffer_of(Tensor.of(TYPES["bf16"], (2, 3, 4, 5), "nhwc"))
    shared = torch.utils.dlpack.from_dlpack(buffer.__dlpack__())
    assert (shared.dtype, shared.stride()) == (torch.bfloat16, (60, 1, 15, 3))


@pytest.mark.parametrize("nbytes", [0, 10])
def test_the_workspace_is_writable_bytes(nbytes):
    shared = np.from_dlpack(DeviceBuffer(HOST.allocate(nbytes), nbytes, None, HOST.info))
    assert (shared.dtype, shared.shape, shared.flags.writeable) == (np.uint8, (nbytes,), True)


@pytest.mark.parametrize("wish", [{"copy": True}, {"dl_device": (2, 0)}])
def test_a_copy_is_refused(wish):
    with pytest.raises(BufferError):
        buffer_of(Tensor.of(FP32, (1, 1, 1), "nchw")).__dlpack__(**wish)


def test_a_layout_without_logical_strides_is_unsupported():
    x = Problem.of(n=2, c=4, k=4, groups=2, size="2x2", filter=1, layout="gnhwc").x
    with pytest.raises(Unsupported, match="grouped_strides"):
        np.from_dlpack(buffer_of(x))
