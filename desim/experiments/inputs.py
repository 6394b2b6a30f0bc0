"""What an experiment's results depend on, besides its settings: data files and source code."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from desim.core.files import Stamp, stamps
from desim.core.settings import Settings
from desim.core.version import VERSION
from desim.experiments.catalogue import built_in

_LIBRARIES = "simpy", "numpy", "scipy", "networkx", "pandas"


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def paths_in(settings: Settings) -> dict[str, Path]:
    """The settings that name a file or a folder."""
    return {name: value for name, value in settings if isinstance(value, Path)}


def digests(path: Path) -> dict[str, str]:
    """The digest of each file behind a path, by its name. A file is read once until it changes."""
    folder = path if path.is_dir() else path.parent
    return {
        file.relative_to(folder).as_posix(): _digest_at(file.absolute(), stamp)
        for file, stamp in stamps([path]).items()
    }


def modules_beside(script: Path) -> set[Path]:
    """The modules in a script's folder that it has imported, or may import while it runs."""
    folder = script.parent
    found = set(_imported_from(folder))
    unread = [script, *found]
    while unread:
        modules = stamps(unread)
        unread = []
        names = {name for module in modules.items() for name in _names_to_import(*module)}
        for name in names - {"desim"}:
            files = {folder / f"{name}.py", *(folder / name).rglob("*.py")}
            new = {file for file in files - found if file.is_file()}
            found |= new
            unread += new
    return found - {script}


@cache
def code_digest() -> str:
    """Tells one state of the simulator's source from another, also between releases."""
    package = Path(__file__).parents[1]
    files = sorted({*package.rglob("*.py"), *built_in().values()})
    return hashlib.sha256("".join(sorted(map(file_digest, files))).encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    """Those of desim, Python and the libraries that the numbers depend on."""
    ours = {"desim": VERSION, "python": sys.version.split()[0]}
    return ours | {name: metadata.version(name) for name in _LIBRARIES}


@lru_cache(4096)
def _digest_at(file: Path, _: Stamp) -> str:
    return file_digest(file)


def _imported_from(folder: Path) -> Iterator[Path]:
    inside = os.path.join(folder, "")  # noqa: PTH118 (a Path for each loaded module is slow)
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and package != "desim" and file.startswith(inside):
            first_part = Path(file).relative_to(folder).parts[0]
            if first_part in (package, f"{package}.py"):
                yield Path(file)


@lru_cache(4096)
def _names_to_import(module: Path, _: Stamp) -> set[str]:
    """The top-level names in a module's imports, wherever in the file they stand."""
    try:
        tree = ast.parse(module.read_bytes())
    except OSError, SyntaxError, ValueError:  # such a module says so itself, once it is imported
        return set()
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                names |= {alias.name for alias in aliases}
            case ast.ImportFrom(module=str(name), level=0):
                names.add(name)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    names.add(name)
    return {name.partition(".")[0] for name in names} - {""}
