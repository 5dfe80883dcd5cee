"""The code that a module runs, worked out from its imports without running any of it."""

import ast
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[2]
ASSETS = ("templates/*", "static/*", "*.safetensors")  # of a package


def code_digest(module: str, folders: Sequence[Path] = (), ours: bool = True) -> str:
    """Changes with any of `source_files`, and not with the place where they are installed."""
    files = sorted(source_files(module, folders).items())
    kept = (path for _, path in files if ours or not path.is_relative_to(PACKAGE))
    return hashlib.sha256(b"".join(path.read_bytes() for path in kept)).hexdigest()


def source_files(module: str, folders: Sequence[Path] = ()) -> dict[str, Path]:
    """`module` and all that it imports, in functions too, by name; nothing if it is not found.

    Imports are followed within this package, the module's own, and `folders`, and no further.
    """
    top = module.partition(".")[0]
    homes = {top: [*folders, *_installed_in(top)], PACKAGE.name: [PACKAGE.parent]}
    files: dict[str, Path] = {}
    waiting, seen = [module], {""}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting.append(parent := name.rpartition(".")[0])
        parts = name.split(".")
        stems = [folder.joinpath(*parts) for folder in homes.get(parts[0], folders)]
        if name.endswith(".*"):  # `__all__` may name any module of a package.
            waiting += [f"{parent}.{path.stem}" for s in stems for path in s.parent.glob("*.py")]
        choices = (path for s in stems for path in (s / "__init__.py", s.with_suffix(".py")))
        if path := next(filter(Path.is_file, choices), None):
            files[name], is_package = path, path.stem == "__init__"
            waiting += _imports(path.read_bytes(), name if is_package else parent)
            for pattern in ASSETS if is_package else ():
                files |= {f"{name}/{asset.name}": asset for asset in path.parent.glob(pattern)}
    return files if module in files else {}


def _installed_in(top: str) -> list[Path]:
    if (spec := find_spec(top)) is None:
        return []
    return [Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]]


@cache
def _imports(source: bytes, package: str) -> list[str]:
    """Every name that may be a module. Code that cannot be read fails when it is imported."""
    names: list[str] = []
    with suppress(SyntaxError, ImportError):
        waiting: list[ast.AST] = [ast.parse(source)]
        while waiting:
            match node := waiting.pop():
                case ast.Import():
                    names += [alias.name for alias in node.names]
                case ast.ImportFrom():
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{base}.{alias.name}" for alias in node.names]
                case ast.If(test=ast.Name("TYPE_CHECKING")) | ast.expr():
                    pass
                case _:
                    waiting += ast.iter_child_nodes(node)
    return names
