"""The host's C++ compiler and the binutils that come with it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conformance.errors import DeviceError, Skipped

_INSTALL = "install clang++ or g++ (on Debian and Ubuntu: apt install clang), or name one in CXX"
# Compilers put $PWD before relative names in debug information, if it is the working folder. This one always is.
HERE = "/proc/self/cwd"


class ToolFailed(Exception):
    """Its message is what the tool printed."""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    is_clang: bool
    major: int

    @property
    def flags(self) -> list[str]:
        """For the runtime and for kernels."""
        common = ["-std=gnu++17", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-strict-aliasing"]
        return [*common, "-fsigned-char", "-fno-math-errno", "-fno-stack-protector", *_processor_flags()]

    def run(self, *arguments: str | Path, text: str = "") -> str:
        return run_tool(*self.command, *arguments, text=text)


def find_compiler() -> Compiler:
    """The one that CXX names, else clang++, whose language is nearest to HIP's, else g++."""
    return _find_compiler(os.environ.get("CXX", "").strip(), os.environ.get("PATH"))


@cache
def _find_compiler(chosen: str, path: str | None) -> Compiler:
    if platform.system() != "Linux":
        raise Skipped("the emulator runs only on Linux")
    candidates = [shlex.split(chosen)] if chosen else [["clang++"], ["g++"], ["c++"]]
    command = next((words for words in candidates if shutil.which(words[0], path=path)), None)
    if command is None:
        reason = f"CXX names {chosen!r}, which was not found" if chosen else "there is none on the PATH"
        raise Skipped(f"the emulator needs a C++ compiler, and {reason}: {_INSTALL}")
    try:
        macros = dict(re.findall(r"#define (\w+) (.*)", run_tool(*command, "-dM", "-E", "-x", "c++", "-")))
        is_clang = "__clang__" in macros
        major = int(macros["__clang_major__" if is_clang else "__GNUC__"])
    except (ToolFailed, KeyError) as error:
        raise DeviceError(f"{shlex.join(command)} does not work as a C++ compiler: {_INSTALL}") from error
    if major < (13 if is_clang else 11):
        raise Skipped(f"the emulator needs clang++ 13 or g++ 11 at least, and {command[0]} is version {major}")
    return Compiler(tuple(command), macros["__VERSION__"].strip('"'), is_clang, major)


def run_tool(*command: str | Path, text: str = "") -> str:
    """Gives what it printed. The C locale keeps its messages in English and their quotes plain."""
    try:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C", "PWD": HERE},
        )
    except OSError as error:
        raise DeviceError(f"the emulator cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise ToolFailed(done.stderr.encode(errors="replace").decode())
    return done.stdout


@cache
def _processor_flags() -> list[str]:
    """A GPU fuses multiply and add, and converts halves in hardware; so does the host, where it can."""
    features = set(Path("/proc/cpuinfo").read_text().split())
    return ["-mavx2", "-mfma", "-mf16c"] if {"avx2", "fma", "f16c"} <= features else []
