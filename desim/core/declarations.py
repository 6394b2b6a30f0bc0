"""Flags by which a class declares that a speed-up is safe, and the test for equal objects."""

import copy
import inspect
import random
import sys
from collections.abc import MutableMapping, MutableSequence, MutableSet
from typing import Any

import numpy as np

from desim.core.errors import is_users


def never_inherit(cls: type, declaration: str) -> None:
    """Clear a speed-up flag that `cls` does not set itself: a subclass may break its promise."""
    setattr(cls, declaration, vars(cls).get(declaration, False))


def unshare_attributes(cls: type) -> None:
    """Give each object its own copy of class attributes such as `seen = []`, or runs would mix."""
    names = [name for name in dir(cls) if _can_change(inspect.getattr_static(cls, name, None))]
    names = [name for name in names if not name.startswith("__")]

    def new(kind: type, *_: object, **__: object) -> object:
        made: object = object.__new__(kind)
        vars(made).update(copy.deepcopy({name: getattr(kind, name) for name in names}))
        return made

    if names and "__new__" not in vars(cls):
        cls.__new__ = staticmethod(new)  # type: ignore[assignment, method-assign]


def _can_change(value: object) -> bool:
    """Whether it is a container, a generator of random numbers or an object of the user's."""
    kind = type(value)
    if getattr(value, "pure", False) is True or hasattr(kind, "__get__") or isinstance(value, type):
        return False
    containers = MutableMapping, MutableSequence, MutableSet, np.ndarray
    is_own = is_users(getattr(sys.modules.get(kind.__module__), "__file__", "<string>"))
    return is_own or isinstance(value, (*containers, np.random.Generator, random.Random))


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
