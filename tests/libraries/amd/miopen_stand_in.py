"""A stand-in for libMIOpen.so: C functions with the prototypes of miopen.h, which work on host memory."""

import ctypes
import struct
from ctypes import POINTER, c_int, c_size_t, c_uint64, c_void_p
from types import SimpleNamespace

from tests.libraries.amd.arithmetic import Described, convolve

BAD_PARAMETER, NOT_IMPLEMENTED, UNKNOWN_ERROR = 3, 6, 7
TYPES = {0: "fp16", 1: "fp32", 2: "int32", 3: "int8", 5: "bf16"}
# By solver id: the algorithm and the bytes of workspace. Without a search, only the last is listed.
SOLVERS = {2**33 + 7: (5, 1000), 37: (3, 0), 85: (1, 0)}
DIRECTIONS = {"Forward": ("fwd", "wxy"), "BackwardData": ("dgrad", "ywx"), "BackwardWeights": ("wgrad", "yxw")}
# A letter for each parameter: o for an object or address, i for an int, z for a size; a capital points to one.
CTYPES = {"o": c_void_p, "i": c_int, "z": c_size_t, "u": c_uint64}
PROTOTYPES = {
    "GetVersion": "ZZZ",
    "Create": "O",
    "SetStream": "oo",
    "CreateTensorDescriptor": "O",
    "SetTensorDescriptor": "oiiII",
    "SetTensorDescriptorV2": "oiiZZ",
    "DestroyTensorDescriptor": "o",
    "CreateConvolutionDescriptor": "O",
    "InitConvolutionNdDescriptor": "oiIIIi",
    "SetConvolutionGroupCount": "oi",
    "SetTransposeConvNdOutputPadding": "oiI",
    "SetConvolutionAttribute": "oii",
    "SetConvolutionFindMode": "oi",
    "HiddenSetConvolutionFindMode": "oi",
    "DestroyConvolutionDescriptor": "o",
    "CreateConvProblem": "Ooi",
    "SetProblemTensorDescriptor": "oio",
    "DestroyProblem": "o",
    "FindSolutions": "oooOZz",
    "DestroySolution": "o",
}
PER_DIRECTION = {
    "GetSolutionCount": "oooooZ",
    "GetSolution": "ooooozZo",
    "GetSolutionWorkspaceSize": "ooooouZ",
    "CompileSolution": "ooooou",
    "Immediate": "ooooooooozu",
}
NEWER = ("SetTensorDescriptorV2", "SetConvolutionFindMode")


class Miopen:
    def __init__(self, old=False):
        self.old = old
        self.statuses = {}  # that these functions return instead of working
        self.objects, self.created = {}, 0
        self.searched = set()
        self.attributes = {}
        self.library = SimpleNamespace(miopenGetErrorString=lambda status: f"status {status}".encode())
        for name, letters in PROTOTYPES.items():
            if not (old and name in NEWER):
                self._export(name, letters, getattr(self, name))
        for word, direction in DIRECTIONS.items():
            for name, letters in PER_DIRECTION.items():
                self._export(f"Convolution{word}{name}", letters, getattr(self, name), *direction)

    def _export(self, name, letters, method, *first):
        def body(*arguments):
            try:
                return self.statuses.get(method.__name__) or method(*first, *arguments) or 0
            except Exception as error:  # ctypes would print it and return success
                print(f"miopen{name}: {error!r}")
                return UNKNOWN_ERROR

        types = [POINTER(CTYPES[letter.lower()]) if letter.isupper() else CTYPES[letter] for letter in letters]
        callback = ctypes.CFUNCTYPE(c_int, *types)(body)
        # Seen without its prototype, as through CDLL, so that an argument of the wrong width arrives wrong.
        setattr(self.library, f"miopen{name}", ctypes.cast(callback, ctypes.CDLL(None)._FuncPtr))

    def Create(self, result):
        self.created += 1
        result[0] = self.created << 32
        self.objects[result[0]] = {}

    def Destroy(self, handle):
        del self.objects[handle]

    CreateTensorDescriptor = CreateConvolutionDescriptor = Create
    DestroyTensorDescriptor = DestroyConvolutionDescriptor = DestroyProblem = DestroySolution = Destroy

    def GetVersion(self, major, minor, patch):
        major[0], minor[0], patch[0] = 3, 5, 1

    def SetStream(self, handle, stream):
        self.objects[handle]["stream"] = stream

    def SetTensorDescriptor(self, tensor, type, rank, shape, strides):
        self.objects[tensor] = Described(TYPES[type], shape[:rank], strides[:rank])

    SetTensorDescriptorV2 = SetTensorDescriptor

    def InitConvolutionNdDescriptor(self, conv, rank, pad, stride, dilation, mode):
        assert rank in (2, 3)
        window = {"pad": pad[:rank], "stride": stride[:rank], "dilation": dilation[:rank], "transposed": bool(mode)}
        self.objects[conv] = {"window": window}

    def SetConvolutionGroupCount(self, conv, groups):
        self.objects[conv]["window"]["groups"] = groups

    def SetTransposeConvNdOutputPadding(self, conv, rank, padding):
        self.objects[conv]["window"]["output_pad"] = padding[:rank]

    def SetConvolutionAttribute(self, conv, attribute, value):
        if self.old and attribute == 3:
            return BAD_PARAMETER
        self.attributes[attribute] = value

    def SetConvolutionFindMode(self, conv, mode):
        self.objects[conv]["find mode"] = mode

    HiddenSetConvolutionFindMode = SetConvolutionFindMode

    def CreateConvProblem(self, result, conv, direction):
        self.Create(result)
        self.objects[result[0]] = {"conv": conv, "direction": ("fwd", "dgrad", "wgrad")[direction]}

    def SetProblemTensorDescriptor(self, problem, id, tensor):
        self.objects[problem]["xwy"[id - 1]] = tensor

    def FindSolutions(self, handle, problem, options, solutions, count, most):
        problem = self.objects[problem]
        if self.objects[problem["conv"]].get("find mode") == 1:
            self.searched.add(tuple(problem[key] for key in ("direction", "x", "w", "y")))
        self.Create(solutions)
        count[0] = 1

    def _listed(self, direction, roles, *tensors):
        by_role = dict(zip(roles, tensors, strict=True))
        return list(SOLVERS)[0 if (direction, *map(by_role.get, "xwy")) in self.searched else -1 :]

    def GetSolutionCount(self, direction, roles, handle, a, b, conv, output, count):
        count[0] = len(self._listed(direction, roles, a, b, output))

    def GetSolution(self, direction, roles, handle, a, b, conv, output, most, count, solutions):
        ids = self._listed(direction, roles, a, b, output)[:most]
        data = b"".join(struct.pack("fNQi0Q", 1.0, SOLVERS[id][1], id, SOLVERS[id][0]) for id in ids)
        ctypes.memmove(solutions, data, len(data))
        count[0] = len(ids)

    def GetSolutionWorkspaceSize(self, direction, roles, handle, a, b, conv, output, id, nbytes):
        nbytes[0] = SOLVERS[id][1]

    def CompileSolution(self, direction, roles, handle, a, b, conv, output, id):
        assert id in SOLVERS

    def Immediate(self, direction, roles, handle, a, a_ptr, b, b_ptr, conv, output, ptr, workspace, nbytes, id):
        assert nbytes == SOLVERS[id][1]
        assert bool(workspace) == bool(nbytes)
        ctypes.memset(workspace, 0, nbytes)
        tensors = dict(zip(roles, (self.objects[each] for each in (a, b, output)), strict=True))
        operands = {role: tensors[role].at(address) for role, address in zip(roles, (a_ptr, b_ptr), strict=False)}
        shapes = {role: tensor.shape for role, tensor in tensors.items()}
        self.objects[output].store(ptr, convolve(direction, shapes, operands, **self.objects[conv]["window"]))
