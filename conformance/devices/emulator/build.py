"""From HIP source to a shared library, plain or instrumented."""

import dataclasses
import json
import re
from functools import cache
from pathlib import Path

from conformance.devices import diagnostics
from conformance.devices.cache import cached, digest
from conformance.devices.emulator import layout
from conformance.devices.emulator.dialect import Translation, translate
from conformance.devices.emulator.module import Module
from conformance.devices.emulator.runtime import FOLDER, load_runtime
from conformance.devices.emulator.targets import Target
from conformance.devices.emulator.toolchain import Compiler, ToolFailed
from conformance.devices.protocol import Program
from conformance.devices.source import assemble, source_name
from conformance.errors import DeviceError, EngineError, Skipped

_KEPT_OPTION = re.compile(r"-[DUI].|-std=(c|gnu)\+\+2|-ffp-contract=(off|fast)")
# Each stands for something that AMD's compiler has and the host's, or our headers, do not.
_NOT_MODELLED = re.compile(
    r"undeclared identifier '__|'__\w+' (was not declared|does not name a type)|unknown type name '__"
    r"|unknown builtin|no arguments to '__|attribute directive ignored|unknown attribute|attribute ignored"
    r"|hip/\w+\.h(' file not found|: No such file)|rocwmma/|address.space|ext_vector_type|_Float16|__fp16|__bf16"
)
_ABOUT_VECTORS = re.compile(r"vector|Extended")

# g++ instruments after it has optimised. Without these passes, a read whose value goes unused is still there by then.
_KEEP_READS = ["-fno-tree-dce", "-fno-tree-dse", "-fno-tree-sink", "-fno-tree-pre", "-fno-ipa-pure-const"]


class Builder:
    def __init__(self, program: Program, target: Target, compiler: Compiler) -> None:
        self.program = program
        self.compiler = compiler
        self.unit = assemble(program, FOLDER / "hip.h")
        self.target = dataclasses.replace(target, wave_size=64) if "-mwavefrontsize64" in program.options else target
        self.runtime = load_runtime(compiler)

    def build(self, instrumented: bool) -> Module:
        key = [self.unit.key, repr(self.target), self.runtime.path.name, _recipe(), str(instrumented)]
        try:
            folder = cached(key, ".emulated", lambda folder: self._write(folder, instrumented))
        except ToolFailed as failure:
            raise DeviceError(f"the emulator could not link {source_name(self.program)}: {failure}") from None
        return Module(folder / "kernel.so", **json.loads((folder / "layout.json").read_text()))

    def _write(self, folder: Path, instrumented: bool) -> None:
        translation = None
        try:
            translation = self._translate(instrumented)
            if translation.has_volatile and not instrumented:  # only instrumented code can wait at a volatile access
                return self._write(folder, instrumented=True)
            assembly = self._instrument(translation.text) if instrumented else self._compile(translation.text, "-S")
        except ToolFailed as failure:
            raise self._explain(str(failure), translation) from None
        folder.mkdir()
        library = self._link(assembly, folder)
        symbols = layout.Symbols(library)
        self._refuse_undefined(symbols.undefined, translation)
        self._refuse_excess(sum(variable.nbytes for variable in symbols.shared))
        (folder / "layout.json").write_text(json.dumps(symbols.as_record() | {"is_instrumented": instrumented}))

    def _translate(self, instrumented: bool) -> Translation:
        entry = f'EMULATOR_EXPORT({" ".join(self.program.kernel.split())})\n'
        defines = [*self.target.defines, *(["EMULATOR_INSTRUMENTED"] if instrumented else [])]
        arguments = [*self._flags(), "-nostdinc", *(f"-D{define}" for define in defines), "-E", "-x", "c++", "-"]
        return translate(
            self.compiler.run(*arguments, text=self.unit.text + entry), self.target, self.compiler.is_clang
        )

    def _flags(self) -> list[str]:
        flags = [*self.compiler.flags, "-fwrapv", "-ffp-contract=fast", "-fno-threadsafe-statics", "-fno-rtti"]
        flags += ["-ffunction-sections", "-fdata-sections", "-gdwarf-4", "-g1", "-fno-asynchronous-unwind-tables"]
        if self.compiler.is_clang:
            flags += ["-Wno-everything", "-Werror=unknown-attributes", "-Werror=c++11-narrowing", "-fmax-type-align=16"]
            if self.compiler.major < 15:
                flags += ["-Xclang", "-fnative-half-type", "-Xclang", "-fallow-half-arguments-and-returns"]
        else:
            flags += ["-fwhole-program", "-flax-vector-conversions", "-Werror=attributes", "-Wno-narrowing"]
        return [*flags, *filter(_KEPT_OPTION.match, self.unit.options)]

    def _compile(self, text: str, *flags: str, language: str = "c++-cpp-output") -> str:
        return self.compiler.run(*self._flags(), "-O2", *flags, "-o", "-", "-x", language, "-", text=text)

    def _instrument(self, text: str) -> str:
        sanitize = ["-S", "-fsanitize=thread,alignment"]
        if not self.compiler.is_clang:
            parameters = ["--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0"]
            return self._compile(text, *sanitize, *parameters, *_KEEP_READS)
        options = [
            "-tsan-distinguish-volatile",
            "-tsan-instrument-func-entry-exit=0",
            "-tsan-instrument-read-before-write",
        ]
        unoptimised = ["-O0", "-Xclang", "-disable-O0-optnone", "-emit-llvm"]
        code = self._compile(
            text, *sanitize, *unoptimised, *(word for option in options for word in ("-mllvm", option))
        )
        return self._compile(_ready_to_optimise(code), "-S", language="ir")

    def _link(self, assembly: str, folder: Path) -> Path:
        # A GPU needs less alignment than x86's aligned moves do, and none at all for a local array.
        assembly = re.sub(
            r"^\t(v?mov)(?:a(p[sd])|(dq)a)\b", lambda m: f"\t{m[1]}{m[3] or ''}u{m[2] or ''}", assembly, flags=re.M
        )
        script, library = folder / "layout.ld", folder / "kernel.so"
        script.write_text(layout.LINKER_SCRIPT)
        inputs = ["-x", "assembler", "-", "-x", "none", self.runtime.path, "-lgcc"]
        self.compiler.run(
            "-shared", "-nostdlib", "-Wl,--gc-sections", "-T", script, *inputs, "-o", library, text=assembly
        )
        return library

    def _explain(self, log: str, translation: Translation | None) -> Exception:
        """A skip where the fault may be the emulator's, else the user's compile error."""
        imitated = translation is not None and translation.has_imitated_vectors
        for error in diagnostics.errors_in(self.program, log)[:1]:
            if _NOT_MODELLED.search(error.message) or (imitated and _ABOUT_VECTORS.search(error.message)):
                advice = "" if self.compiler.is_clang else " (clang++ may; install it or name it in CXX)"
                return Skipped(f"{error.file}:{error.line}: the emulator cannot model this{advice}: {error.message}")
        return diagnostics.compile_error(self.program, log)

    def _refuse_undefined(self, symbols: list[str], translation: Translation) -> None:
        for symbol in symbols:
            if obstacle := re.search(r"emulator::obstacle<(\d+)>", symbol):
                raise translation.obstacles[int(obstacle[1])]
        for symbol in symbols:
            if symbol.startswith("__") and not self.runtime.has(symbol):
                raise Skipped(f"{source_name(self.program)}: the emulator does not model {symbol}")
            if not self.runtime.has(symbol):
                raise EngineError(f"{source_name(self.program)}: {symbol} is used but never defined")

    def _refuse_excess(self, shared_bytes: int) -> None:
        if shared_bytes > self.target.shared_bytes:
            raise EngineError(
                f"{source_name(self.program)}: {self.program.kernel} declares {shared_bytes:,} bytes of shared memory, "
                f"and {self.target.name} has {self.target.shared_bytes:,}"
            )


def _ready_to_optimise(code: str) -> str:
    """Instrumented LLVM IR, changed so that the hooks of hooks.h can be inlined and dropped for locals alone."""
    code = re.sub(r"^(attributes #.*?) noinline\b", r"\1", code, flags=re.M)
    code = re.sub(r"^@llvm\.(compiler\.)?used = .*", "", code, flags=re.M)
    code = re.sub(r"(call .*)@(memcpy|memmove|memset)\(", r"\1@__tsan_\2(", code)
    # The optimiser does not trust the size of a weak variable, so it cannot take a shared one for a local.
    return re.sub(
        rf"^(@\S*{layout.MANGLED_TAG}\S* = )(internal|linkonce_odr)( hidden)? ", r"\1weak hidden ", code, flags=re.M
    )


@cache
def _recipe() -> str:
    """Changes whenever the way of building does."""
    return digest(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
