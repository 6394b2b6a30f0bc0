"""Flags by which a class declares that a speed-up is safe, and the test for equal objects."""

from typing import Any

import numpy as np


def never_inherit(cls: type, declaration: str) -> None:
    """Clear a speed-up flag that `cls` does not set itself: a subclass may break its promise."""
    setattr(cls, declaration, vars(cls).get(declaration, False))


def alike(one: Any, other: Any) -> bool:
    """Whether two objects are of one class, with equal attributes."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    mine = one.__getstate__()  # unlike `vars`, it covers slots
    theirs = other.__getstate__()
    try:
        return bool(mine == theirs)
    except ValueError:  # an array has no single truth
        if not (isinstance(mine, dict) and mine.keys() == theirs.keys()):
            return False
        return all(np.array_equal(mine[name], theirs[name]) for name in mine)
