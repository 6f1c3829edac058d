"""Copies functions out of a module's source, with all that they need. The module is not imported."""

import ast
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Excerpt(NamedTuple):
    imports: list[str]
    definitions: list[str]


def excerpt(module: str, names: Iterable[str]) -> Excerpt:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    source = Path(spec.origin).read_text(encoding="utf-8")
    statements, needed = ast.parse(source).body, set(names)
    while True:
        chosen = [statement for statement in statements if _defined_by(statement) & needed]
        used = {node.id for statement in chosen for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if used <= needed:
            break
        needed |= used
    result, lines = Excerpt([], []), source.splitlines()
    for statement in chosen:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        part = result.imports if isinstance(statement, ast.Import | ast.ImportFrom) else result.definitions
        part.append("\n".join(lines[first - 1 : statement.end_lineno]))
    return result


def _defined_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {alias.asname or alias.name.partition(".")[0] for alias in aliases}
    return set()
