"""A tool that is a user's Python function, written as `module:function` or `file.py:function`."""

import ast
import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from feature_pipeline.tools.definition import ToolDefinition, Vector
from voiceenv.errors import SetupError, quoted, unknown


class _Module(NamedTuple):
    name: str
    search_folder: str  # The folder to put on sys.path, or "" for an installed module.
    file: Path | None  # None if it has no Python source.


def identify(tool: ToolDefinition) -> str:
    """Hash the code of the module and of the modules beside it that it imports. None of it is run.

    Comments and layout are left out of the hash, so editing them does not make a build measure again.
    """
    found = _find(tool)
    digest = hashlib.sha256(tool.source.rpartition(":")[2].encode())
    files = [found.file] if found.file else []
    for file in files:  # The list grows as imports are found.
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError) as error:
            raise SetupError(f"{file.name} is not valid Python: {error}") from error
        digest.update(ast.unparse(tree).encode())
        files += [path for path in dict.fromkeys(_imported_files(tree, file, found.search_folder)) if path not in files]
    return digest.hexdigest()[:16]


def libraries(tool: ToolDefinition) -> tuple[str, ...]:
    return ()


def load(tool: ToolDefinition) -> Callable[[Vector], Any]:
    found = _find(tool)
    if found.search_folder:
        sys.path.insert(0, found.search_folder)
    module = importlib.import_module(found.name)
    imported_from = getattr(module, "__file__", None)
    if found.file and not (imported_from and found.file.samefile(imported_from)):
        raise SetupError(f"another module is already named {quoted(found.name)}; rename {found.file.name}")
    name = tool.source.rpartition(":")[2]
    try:
        function: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise SetupError(f"in {found.name}, {unknown('function', name, public[:20] or ['none'])}") from None
    if not callable(function):
        raise SetupError(f"{quoted(tool.source)} is not a function")
    loaded: Callable[[Vector], Any] = function
    return loaded


def _imported_files(tree: ast.AST, file: Path, search_folder: str) -> Iterator[Path]:
    """Yield the files of a module's relative imports, and of its other imports that lie in `search_folder`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            level, names = 0, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            level, names = node.level, [module, *(f"{module}.{alias.name}" for alias in node.names)]
        else:
            continue
        if level > len(file.parents) or not (level or search_folder):
            continue
        for name in names:
            base = Path(file.parents[level - 1] if level else search_folder, *name.split("."))
            yield from filter(Path.is_file, (base / "__init__.py", Path(f"{base}.py")))


def _find(tool: ToolDefinition) -> _Module:
    """Look beside the config, then in the current folder, then among the installed packages."""
    name = tool.source.rpartition(":")[0]
    if name.endswith(".py"):
        file = Path(tool.path, os.path.expanduser(name))
        if not file.is_file():
            raise SetupError(f"there is no file {quoted(str(file), 200)}")
        return _Module(file.stem, str(file.parent), file)
    package, *inner = name.split(".")
    for folder in (tool.path, os.getcwd(), ""):
        spec = PathFinder.find_spec(package, [folder]) if folder else importlib.util.find_spec(package)
        if spec is None:
            continue
        candidates = [Path(spec.origin)] if spec.origin and not inner else []
        for location in spec.submodule_search_locations or ():
            candidates += [Path(location, *inner, "__init__.py"), Path(location, *inner).with_suffix(".py")]
        source = next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)
        if source or spec.origin:  # Otherwise it is only a folder with the package's name.
            return _Module(name, folder, source)
    raise SetupError(f"there is no module {quoted(name)} beside the config, in the current folder or installed")
