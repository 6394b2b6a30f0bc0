"""Where a run's flight plans are in the results folder. The page links to them."""

import re
from collections.abc import Mapping
from typing import Any

from desim.experiments.results import ResultTables


def plan_folder(results: ResultTables, policy: str, run: int, case: Mapping[str, Any]) -> str:
    """The folder of one run's plans, which also holds its `pilot.html`."""
    prefix = f"case{results.cases.index(dict(case)) + 1}-" if case else ""
    return f"plans/{prefix}{_escaped(policy)}-run{run}"


def file_stem(node: str, sortie: int) -> str:
    """What the names of a sortie's files begin with."""
    return f"{_escaped(node)}-sortie{sortie:02}"


def _escaped(name: str) -> str:
    """A name with nothing in it that a path or a file system could trip over."""
    return re.sub(r"\W", lambda match: f"%{ord(match[0]):02x}", name)
