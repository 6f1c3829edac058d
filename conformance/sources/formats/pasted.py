"""A vendor's command line that was pasted into ours without quotes."""

import re
from collections.abc import Sequence
from itertools import takewhile

from conformance.sources.formats import ck, miopen
from conformance.sources.formats.benchdnn import case, session
from conformance.sources.formats.benchdnn.descriptor import is_descriptor
from conformance.sources.formats.lines import program_name

_PREFIX = re.compile(r"[A-Z_][A-Z0-9_]*=.*|\$|env|sudo|time|nice|srun|rocprof\w*|MIOpen\S*|Command|\[LogCmd\w*\]")


def join_pasted(arguments: Sequence[str]) -> list[str]:
    """Makes each pasted command one word. Call it before parsing options, as the vendors' flags clash with ours."""
    joined: list[str] = []
    at = 0
    while at < len(arguments):
        length = _command_length(arguments[at:])
        if not length:
            joined.append(arguments[at])
            at += 1
            continue
        command = list(arguments[at : at + length])
        at += length
        while joined and _PREFIX.fullmatch(joined[-1]) and " " not in joined[-1]:
            command.insert(0, joined.pop())
        is_lone_option = len(command) == 1 and command[0].startswith("-")
        # With a space in it, argparse does not take the word for an option.
        joined.append(f"{command[0]} " if is_lone_option else " ".join(command))
    return joined


def _command_length(words: Sequence[str]) -> int:
    """How many words belong to the command that starts here; 0 if none does."""
    if " " in words[0]:
        return 0
    program = program_name(words[0]) if len(words) > 1 else None
    start = int(program is not None)
    verb, rest = words[start], words[start + 1 :]
    if program == miopen.PROGRAM or (miopen.is_verb(verb) and rest and rest[0] in miopen.FLAGS):
        return start + 1 + _flags_length(rest)
    if program == ck.PROGRAM or (ck.is_verb(verb) and rest and rest[0].isdigit()):
        return start + 1 + len(list(takewhile(re.compile("-?[0-9]+|all").fullmatch, rest)))
    taken = list(takewhile(_is_benchdnn_word, words[start:]))
    is_whole = program == case.PROGRAM or any(is_descriptor(word) or word.startswith("--batch=") for word in taken)
    return start + len(taken) if taken and is_whole else 0


def _flags_length(words: Sequence[str]) -> int:
    at = 0
    while at < len(words) and words[at].partition("=")[0] in miopen.FLAGS:
        at += 1 if "=" in words[at] else 2
    return at


def _is_benchdnn_word(word: str) -> bool:
    """--batch and --engine are ours too, but with other values."""
    name, equals, value = word.partition("=")
    if name == "--batch":
        return bool(equals) and not value.isdigit()
    if name == "--engine":
        return re.fullmatch("[cg]pu(:[0-9]+)?", value) is not None
    return " " not in word and name != "--verbose" and session.is_word(word)
