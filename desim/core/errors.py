"""Errors that a user can act on. Each is one line, and can be pickled by a worker process."""

import difflib
import inspect
import math
import os
import sysconfig
import traceback
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from numbers import Real
from pathlib import Path

_NOT_THE_USERS = (
    *(f"{Path(__file__).parents[2] / folder}{os.sep}" for folder in ("desim", "scenarios")),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
    "<string>",
)

_NUMBERS = float, int, Real  # the first two are far quicker to check


class DesimError(Exception):
    """Something that the user can put right."""


class InputError(DesimError, ValueError):
    """A setting, a name or a file that cannot be used."""


class ScriptError(DesimError):
    """A mistake in a user's own node, model, policy or script."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = {option.lower(): option for option in valid}
    wanted = str(name).lower()
    longer = [option for option in names if wanted and option.rstrip("0123456789") == wanted]
    nearest = longer[:4] or difflib.get_close_matches(wanted, names, n=1, cutoff=0.5)
    listed = ", ".join(list(names.values())[:12]) + (", ..." if len(names) > 12 else "")
    hint = f"choose from: {listed}" if names else "there are none"
    if nearest:
        hint = f"did you mean {' or '.join(repr(names[option]) for option in nearest)}?"
    return InputError(f"no {kind} named {name!r}; {hint}")


def require(name: str, value: float, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, _NUMBERS) and low <= value <= high):
        valid = f"at least {low:g}" if high == math.inf else f"from {low:,.10g} to {high:,.10g}"
        raise InputError(f"{name} must be a number {valid}, not {value!r}")


def blame(error: Exception, who: str, culprit: object = None) -> DesimError:
    """Restate `error` as a ScriptError that names `who` and the line of the user's code at fault.

    If none of the user's code is on the stack, as after it has returned a bad value, the error
    points at the function `culprit`.
    """
    if isinstance(error, ScriptError):
        return error
    what = str(error) if isinstance(error, DesimError) else f"{type(error).__name__}: {error}"
    if isinstance(error, AttributeError) and is_dataclass(error.obj):
        what += f"; it has {', '.join(field.name for field in fields(error.obj))}"
    blamed = ScriptError(" ".join(f"{who}: {what}{user_line(error, culprit)}".split()))
    blamed.__cause__ = error
    return blamed


def is_users(filename: str) -> bool:
    """Whether a file of code is the user's own, and not desim's or a library's."""
    return not (filename.endswith(".pyx") or filename.startswith(_NOT_THE_USERS))


def user_line(error: Exception, culprit: object = None) -> str:
    """Where in the user's own code an error arose, in brackets; nothing if it did not."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_users(frame.filename):
            return f" ({frame.filename}, line {frame.lineno}: {frame.line})"
    code = getattr(culprit, "__code__", None)
    if inspect.iscode(code) and is_users(code.co_filename):
        return f" ({code.co_filename}, line {code.co_firstlineno}: {code.co_qualname})"
    return ""
