"""Finds the steps in a user's code that lack their `yield from`, and so would vanish."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any

from desim.core.errors import ScriptError, is_users

_ACTIVITIES = {"spend", "move", "recharge", "fly_to", "wait"}  # they start when they are called
_CAN_WAIT = {"run", "when_empty", "background", "serve"}


def missing_waits(nodes: Iterable[object], actions: Iterable[Callable[..., object]]) -> list[str]:
    """Notes of the activities that nothing waits for. A generator that never runs is an error."""
    functions: dict[tuple[FunctionType, type | None], None] = {}
    for kind in dict.fromkeys(map(type, nodes)):
        for base in kind.__mro__:
            functions |= {(one, kind): None for one in vars(base).values() if _is_users(one)}
    functions |= {(action, None): None for action in actions if _is_users(action)}  # type: ignore[misc]
    notes = (note for function, kind in functions for note in _notes(function, kind, set()))
    return list(dict.fromkeys(notes))


def _is_users(value: object) -> bool:
    return isinstance(value, FunctionType) and is_users(value.__code__.co_filename)


def _notes(function: FunctionType, kind: type | None, seen: set[object]) -> Iterator[str]:
    seen.add(function)
    code = function.__code__
    can_wait = inspect.isgeneratorfunction(function) or code.co_name in _CAN_WAIT
    for call, is_dropped, is_set_aside in _calls(code):
        callee = _callee(call.func, function, kind)
        if isinstance(call.func, ast.Name) and _is_users(callee) and callee not in seen:
            yield from _notes(callee, None, seen)
        if not (is_dropped or is_set_aside):
            continue
        where = f"{code.co_filename}, line {call.lineno}: {ast.unparse(call)}"
        if inspect.isgeneratorfunction(callee):
            beside = ", or hand it to self.world.env.process()" * is_set_aside
            raise ScriptError(
                f"this step would never happen; write `yield from` first{beside} ({where})"
            )
        if is_dropped and can_wait and _takes_time(call):
            yield (
                f"nothing waits for this step ({where}); write `yield from` before it, or `_ =` "
                "if it is meant to run beside the next"
            )


@lru_cache(1024)
def _calls(code: Any) -> list[tuple[ast.Call, bool, bool]]:
    """A function's calls, and whether each one's result is thrown away, or assigned to `_`."""
    try:
        lines, first = inspect.getsourcelines(code)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except OSError, SyntaxError:  # it has no file, or is a lambda within a line
        return []
    if not isinstance(tree.body[0], ast.FunctionDef) or tree.body[0].name != code.co_name:
        return []
    parts = list(ast.walk(ast.increment_lineno(tree, first - 1)))
    dropped = {part.value for part in parts if isinstance(part, ast.Expr)}
    assignments = [part for part in parts if isinstance(part, ast.Assign)]
    set_aside = {part.value for part in assignments if ast.unparse(part.targets[0]) == "_"}
    calls = [part for part in parts if isinstance(part, ast.Call)]
    return [(call, call in dropped, call in set_aside) for call in calls]


def _callee(called: ast.expr, function: FunctionType, kind: type | None) -> Any:
    """What is called, as far as that can be told without running anything."""
    match called:
        case ast.Name(name):
            known = inspect.getclosurevars(function)
            return known.nonlocals.get(name, function.__globals__.get(name))
        case ast.Attribute(ast.Name("self"), name) if kind:
            return getattr(kind, name, None)
        case ast.Attribute(ast.Call(ast.Name("super")), name) if kind:
            owner = next(base for base in kind.__mro__ if function in vars(base).values())
            return getattr(super(owner, kind), name, None)
        case ast.Attribute(ast.Name(holder), name):
            known = inspect.getclosurevars(function)
            return inspect.getattr_static(known.nonlocals.get(holder), name, None)
    return None


def _takes_time(call: ast.Call) -> bool:
    """Whether it starts an activity that has an end to wait for."""
    if not (isinstance(call.func, ast.Attribute) and call.func.attr in _ACTIVITIES):
        return False
    lengths = [*call.args[1:2], *(word.value for word in call.keywords if word.arg == "seconds")]
    is_timeless = any(ast.unparse(one) in ("0", "0.0") for one in lengths)
    is_endless = any(ast.unparse(one).endswith(("inf", "inf')")) for one in lengths)
    return not (call.func.attr == "spend" and (is_timeless or is_endless))
