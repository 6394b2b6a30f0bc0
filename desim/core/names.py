"""How names and values are written for a reader."""

from collections.abc import Iterable
from typing import Any


def unique(names: Iterable[str]) -> list[str]:
    """The names, with "(2)", "(3)" and so on after those that repeat."""
    copies: dict[str, int] = {}
    for name in names:
        free = name
        while free in copies:
            copies[name] += 1
            free = f"{name} ({copies[name]})"
        copies[free] = 1
    return list(copies)


def listed(names: Iterable[str], most: int = 5) -> str:
    """Such as "A, B and C", or "A, B, C, D and 7 more"."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return ", ".join([*shown[:-2], " and ".join(shown[-2:])])


def setting_text(value: object) -> str:
    """A setting's value as it would be typed."""
    return f"{value:.10g}" if isinstance(value, float) else "none" if value is None else str(value)


def name_of(thing: Any) -> str:
    """What to call a user's object in the results."""
    if isinstance(name := getattr(thing, "name", getattr(thing, "__name__", None)), str):
        return name.strip("<>")
    text = str(thing)
    return type(thing).__name__ if " at 0x" in text else text
