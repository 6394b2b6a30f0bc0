"""A scenario: settings, and a function that builds a world from them."""

import hashlib
import inspect
import sys
import types
import uuid
from annotationlib import Format
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import joblib

from desim.core.errors import InputError, blame, user_line
from desim.core.settings import Settings
from desim.core.streams import globals_restored, seed_globals, stream
from desim.experiments.catalogue import locate
from desim.experiments.mistakes import missing_waits
from desim.kernel.world import BaseWorld


class Scenario:
    """What a script assigns to `scenario`.

    `build(settings)`, or `build(settings, rng)`, makes one run's world. If it and its timed script
    are the same in every run, `shared=True` declares so, and one world may stand for all.
    """

    def __init__(
        self,
        settings: type[Settings],
        build: Callable[..., BaseWorld],
        *,
        runs: int = 100,
        shared: bool = False,
    ) -> None:
        self._takes_rng = _takes_rng(build)
        if shared and self._takes_rng:
            raise InputError("a build that takes rng differs from run to run; remove shared=True")
        self.shared = shared
        self.settings = settings
        self.runs = runs
        self._build = build
        script = sys._getframe(1).f_globals
        self.path = Path(script["__file__"]).resolve() if "__file__" in script else None
        self._module = script.get("__name__", "")
        self.name = self.path.stem if self.path else "scenario"
        self.about = inspect.cleandoc(script.get("__doc__") or "").partition("\n")[0]
        self.source: bytes | None = None  # if it was loaded from a script, which workers then run

    def build(self, settings: Settings, seed: int = 0, run: int = 0) -> BaseWorld:
        """A new world for one run. A mistake in the script is reported with its line."""
        rng = [stream(seed, run, "build")] if self._takes_rng else []
        try:
            world = self._build(settings, *rng)
        except InputError as error:
            raise InputError(f"{error}{user_line(error)}") from None
        except Exception as error:
            raise blame(error, f"scenario {self.name!r}") from error
        if not isinstance(world, BaseWorld):
            raise InputError(f"build() must return a World, Network or Mission, not {world!r}")
        return world

    def sample(self, settings: Settings, seed: int = 0) -> BaseWorld:
        """Run 0's world, checked, with notes on likely mistakes. It is never run."""
        with globals_restored():
            seed_globals(seed, 0)
            world = self.build(settings, seed)
        world.check()
        world.notes += missing_waits(world.nodes.values(), [c.action for c in world.script.cues])
        return world

    @property
    def is_scripts_own(self) -> bool:
        """Whether `desim run` on its script would find this very scenario."""
        return bool(self.path) and getattr(sys.modules.get(self._module), "scenario", None) is self

    def fingerprint(self) -> str:
        """Tells apart the scenarios of one script, by `build` and the values that it refers to."""
        try:
            return str(joblib.hash((self.name, _describe(self._build, self.path, set()))))
        except Exception:  # it may refer to anything, such as a neural network
            return str(uuid.uuid4())  # unknown, so nothing is reused

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.source is None:
            return super().__reduce_ex__(protocol)
        return _execute, (self.path, self.source)


def _takes_rng(build: Callable[..., BaseWorld]) -> bool:
    signature = inspect.signature(build, annotation_format=Format.STRING)
    second = list(signature.parameters.values())[1:2]
    return any(
        one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
        and (one.name == "rng" or one.default is one.empty)
        for one in second
    )


def _describe(value: Any, script: Path | None, seen: set[object]) -> object:
    """A function as its place in the source and the values that it refers to, for hashing."""
    if isinstance(value, partial):
        return [_describe(part, script, seen) for part in (value.func, *value.args)], value.keywords
    if inspect.isfunction(value) and value not in seen:
        seen.add(value)
        refers = inspect.getclosurevars(value)
        is_in_script = Path(value.__code__.co_filename).resolve() == script
        used = {**refers.nonlocals, **(refers.globals if is_in_script else {})}
        inner = {name: _describe(part, script, seen) for name, part in used.items()}
        return value.__qualname__, value.__code__.co_firstlineno, value.__defaults__, inner
    if callable(value) or inspect.ismodule(value):
        return getattr(value, "__name__", value)
    return value


def load_scenario(scenario: Scenario | str | Path) -> Scenario:
    """The scenario of a built-in name or of a script's path."""
    if isinstance(scenario, Scenario):
        return scenario
    path = locate(scenario)
    return _execute(path, path.read_bytes())


@lru_cache(16)
def _execute(path: Path, source: bytes) -> Scenario:
    module = types.ModuleType(f"desim_script_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:  # so that it can import its neighbours
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise blame(error, f"script {path.name}") from error
    scenario = vars(module).get("scenario")
    if not isinstance(scenario, Scenario):
        raise InputError(f"{path} needs a line `scenario = desim.Scenario(Settings, build)`")
    if scenario.path == path:
        scenario.source = source
    return scenario
