"""Each matrix builtin against NumPy. The layouts here are the formulas of AMD's matrix instruction calculator."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest

from conformance.devices.emulator.targets import BUILTIN_PREFIX, INSTRUCTIONS, find_target
from conformance.errors import EngineError, KernelFault
from tests.emulator.dot_products import dot_product
from tests.emulator.harness import run

OCP = {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2}
FNUZ = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}
TYPES = {"f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "xf32": "f4", "f64": "f8", "i8": "i1", "i32": "i4"}
CALLS = {
    "mfma": "a, b, c, 0, 0, 0",
    "iu8": "true, a, true, b, c, false",
    "x32_": "false, a, false, b, 0, c, false, false",
    "wmma": "a, b, c",
}


def operand_home(op, lanes, block, i, k):
    """The lane and item of A[i, k], and of B[k, i]."""
    if op.layout == "wmma_gfx11":
        return np.stack([i, i + 16]), k
    run_length = op.m * op.k * op.blocks // lanes
    return op.m * block + op.m * op.blocks * (k // run_length) + i, k % run_length


def result_home(op, block, i, j):
    if op.layout == "wmma_gfx11":
        return 16 * (i % 2) + j, i // 2 * (2 if "16" in op.d else 1)
    if op.layout == "wmma_gfx12":
        return 16 * (i // 8) + j, i % 8
    if op.d == "f64":
        return 16 * (i % 4) + 4 * block + j, i // 4
    return {
        4: (4 * block + j, i),
        16: (16 * (i // 4) + j, 4 * block + i % 4),
        32: (32 * (i // 4 % 2) + j, 16 * block + 4 * (i // 8) + i % 4),
    }[op.m]


def spread(values, home, lanes, dtype, items=None):
    lane, item = home
    registers = np.zeros((lanes, items or item.max() + 1), dtype)
    registers[lane, item] = values
    return registers


def source_for(calls):
    """Each lane's operands are bytes, 128 to a lane; `which` chooses the call."""
    cases = [
        f"case {number}: {{ auto a = *(Bytes<{a}>*)as; auto b = *(Bytes<{a}>*)bs; auto& c = *(Bytes<{c}>*)cs;"
        f" c = {call}; break; }}"
        for number, (call, a, c) in enumerate(calls)
    ]
    return f"""
        template <int N> struct Bytes {{ char bytes[N]; }};
        __global__ void kernel(char* as, char* bs, char* cs, int which) {{
            as += threadIdx.x * 128, bs += threadIdx.x * 128, cs += threadIdx.x * 128;
            switch (which) {{ {" ".join(cases)} }}
        }}"""


def padded(registers):
    data = registers.view(np.uint8)
    return np.pad(data, [(0, 0), (0, 128 - data.shape[1])])


def types_of(arch):
    return TYPES | (FNUZ if arch == "gfx942" else OCP)


def instructions_of(arch):
    return {name: op for name, op in INSTRUCTIONS.items() if find_target(arch).family in op.families}


def in_registers(op, arch, a, b, c):
    """And where each result is."""
    lanes, types = find_target(arch).wave_size, types_of(arch)
    operands, results = operand_home(op, lanes, *np.indices(a.shape)), result_home(op, *np.indices(c.shape))
    items = 16 if op.layout == "wmma_gfx11" and "16" in op.d else None
    inputs = [spread(values, operands, lanes, types[name]) for values, name in ((a, op.a), (b, op.b))]
    return *inputs, spread(c, results, lanes, types[op.d], items), results


@cache
def source_of(arch):
    calls = []
    for name, op in instructions_of(arch).items():
        a, _, c, _ = in_registers(op, arch, *np.zeros((2, op.blocks, op.m, op.k)), np.zeros((op.blocks, op.m, op.m)))
        form = next(form for form in CALLS if form in name)
        calls.append((f"{name}({CALLS[form]})", a[0].nbytes, c[0].nbytes))
    return source_for(calls)


def multiplied(arch, name, a, b, c):
    """a @ b.mT + c, for each block."""
    *registers, results = in_registers(INSTRUCTIONS[name], arch, a, b, c)
    memory, which = [padded(each) for each in registers], list(instructions_of(arch)).index(name)
    run(source_of(arch), *memory, which, block=find_target(arch).wave_size, arch=arch, sanitize=False)
    return memory[2].view(registers[2].dtype)[results].astype(np.float64)


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_every_instruction_multiplies(arch):
    random = np.random.default_rng(0)
    for name, op in instructions_of(arch).items():
        a, b = random.integers(-3, 4, (2, op.blocks, op.m, op.k))
        c = random.integers(-9, 10, (op.blocks, op.m, op.m))
        slack = {"bf16": 2, "f16": 1e-4, "f32": 1e-4}.get(op.d, 0) if arch == "gfx1100" else 0
        np.testing.assert_allclose(multiplied(arch, name, a, b, c), a @ b.mT + c, rtol=0, atol=slack, err_msg=name)


def drawn(random, dtype, shape, spread):
    """Full significands over so many binades around 1, with some zeros and subnormals."""
    info = ml_dtypes.finfo(dtype)
    values = random.uniform(-2, 2, shape) * 2.0 ** random.integers(-spread, spread + 1, shape)
    values *= random.choice([1, 0, float(info.smallest_normal)], shape, p=[0.8, 0.1, 0.1])
    return np.clip(values, -float(info.max), float(info.max)).astype(dtype).astype(np.float64)


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_each_family_adds_as_its_published_steps_say(arch):
    random, types = np.random.default_rng(1), types_of(arch)
    for name, op in instructions_of(arch).items():
        for spread in (0, 5) if op.a not in ("f32", "f64", "i8") else ():
            a, b = (drawn(random, types[type], (op.blocks, op.m, op.k), spread) for type in (op.a, op.b))
            c = drawn(random, types[op.d], (op.blocks, op.m, op.m), spread)
            got = multiplied(arch, name, a, b, c)[0].diagonal()
            rows = zip(a[0], b[0], c[0].diagonal(), strict=True)
            assert got.tolist() == [dot_product(find_target(arch).family, op, types, *row) for row in rows], name


@pytest.mark.parametrize("arch", ["gfx908", "gfx942", "gfx1201"])
def test_sums_that_only_just_fit_24_bits_or_do_not(arch):
    name, op = next(each for each in instructions_of(arch).items() if "f32_16x16x16" in each[0] and each[1].a == "f16")
    a, b = np.ones((2, 1, 16, 16))
    a[..., ::3] = -1
    for c in (2.0**24 - 17, 2.0**24 - 2, 2.0**25, -(2.0**25), 2.0**-22, 3 * 2.0**-25):
        expected = dot_product(find_target(arch).family, op, TYPES, a[0, 0], b[0, 0], c)
        assert (multiplied(arch, name, a, b, np.full(a.shape, c)) == expected).all(), c


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1100"])
@pytest.mark.parametrize("zero_side", [0, 1])
def test_a_factor_of_zeros_hides_no_infinity_and_no_sum(arch, zero_side):
    name = next(name for name, op in instructions_of(arch).items() if "f32_16x16x16" in name and op.a == "f16")
    factors, c = np.ones((2, 1, 16, 16)), np.zeros((1, 16, 16))
    factors[zero_side] = 0
    assert not multiplied(arch, name, *factors, c).any()
    c[0, 15, 15] = -0.0
    assert not np.signbit(multiplied(arch, name, *factors, c)).any()
    factors[1 - zero_side, 0, 15, 15] = np.inf
    assert np.isnan(multiplied(arch, name, *factors, np.zeros_like(c))).sum() == 16


DOT2 = """
    typedef _Float16 Pair __attribute__((ext_vector_type(2)));
    __global__ void kernel(Pair* a, Pair* b, float* c) { *c = __builtin_amdgcn_fdot2(*a, *b, *c, false); }
"""


@pytest.mark.parametrize(("arch", "expected"), [("gfx942", 55), ("gfx1100", 55 + 2**-18), ("gfx1201", 55)])
def test_only_rdna3_errs_on_small_integers(arch, expected):
    c = np.float32([-1])
    run(DOT2, np.float16([3, 8]), np.float16([8, 4]), c, block=1, arch=arch, sanitize=False)
    assert c[0] == expected


BROADCASTS = """
    typedef float floatx16 __attribute__((ext_vector_type(16)));
    __global__ void kernel(float* out) {
        floatx16 d = __builtin_amdgcn_mfma_f32_16x16x1f32(threadIdx.x, 1 + threadIdx.x / 16, floatx16{}, 1, 1, 3);
        for (int item = 0; item < 16; ++item) out[threadIdx.x * 16 + item] = d[item];
    }
"""


def test_broadcast_modifiers():
    out = np.zeros((64, 16), np.float32)
    run(BROADCASTS, out, sanitize=False)
    block, i, j = np.indices((4, 16, 16))
    home = result_home(INSTRUCTIONS[BUILTIN_PREFIX + "mfma_f32_16x16x1f32"], block, i, j)
    np.testing.assert_array_equal(out[home], (16 * (block | 1) + i) * (1 + (block + 1) % 4))


def test_a_matrix_instruction_needs_the_whole_wave():
    with pytest.raises(KernelFault, match=r"source\.hip:4: .*32 of the wave's 64 lanes"):
        run(BROADCASTS, np.zeros((64, 16), np.float32), block=32, sanitize=False)


def test_an_instruction_is_offered_only_where_it_exists():
    with pytest.raises(EngineError, match=r"source\.hip:4: gfx1100 has no __builtin_amdgcn_mfma"):
        run(BROADCASTS, np.zeros(1), arch="gfx1100")
