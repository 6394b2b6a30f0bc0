"""An experiment: a scenario's cases, policies and runs, checked and cut into tasks."""

import hashlib
import itertools
import math
import shlex
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import joblib

from desim.core.errors import InputError, blame, require, unknown
from desim.core.files import stamps
from desim.core.records import Batch, Record
from desim.core.settings import Settings
from desim.core.version import FOLDER_FORMAT
from desim.experiments import inputs
from desim.experiments.catalogue import built_in
from desim.experiments.results import MANIFEST, ResultTables
from desim.experiments.scenario import Scenario
from desim.experiments.task import Sources, Task, changed
from desim.kernel.world import BaseWorld
from desim.models.policies.base import Oracle

MOST_CASES = 2_000
MOST_RUNS = 1_000_000
_LONG_RUN_STEPS = 100_000
MOST_RESULTS = 10_000_000  # cases × policies × runs
MOST_DECISIONS = 1e11
MOST_TRACED_DECISIONS = 3_000_000

Traced = Iterable[int] | int | Literal["all", "none"] | None


@dataclass(frozen=True)
class Case:
    """One point of the grid."""

    varied: dict[str, Any]
    settings: Settings
    world: BaseWorld  # never run: it tells what the case holds


class Experiment:
    """Making one checks every input, so that bad input is refused before any work."""

    def __init__(
        self,
        scenario: Scenario,
        settings: Mapping[str, Any],
        vary: Mapping[str, Iterable[Any]],
        policies: str | Iterable[str] | None,
        runs: int | None,
        seed: int,
        trace: Traced,
    ) -> None:
        self.scenario = scenario
        self.given = dict(settings)
        self.runs = _whole("runs", scenario.runs if runs is None else runs, 1, MOST_RUNS)
        self.seed = _whole("seed", seed, 0, 2**63)
        self.traced = _runs_to_trace(trace, self.runs)

        grid = self._grid(vary)
        paths = {path for _, each in grid for path in inputs.paths_in(each).values()}
        before = stamps(paths)
        first = self._case(*grid[0])
        self.policies = _policy_names(policies, first.world)
        results = len(grid) * len(self.policies) * self.runs
        require("cases × policies × runs", results, 1, MOST_RESULTS)
        others = (self._case(*point) for point in grid[1:])
        self.cases = list(self._checked(itertools.chain([first], others)))
        self.varied = {
            name: list(dict.fromkeys(case.varied[name] for case in self.cases)) for name in vary
        }

        self.sources = self._sources(paths)
        for file, _ in before.items() ^ stamps(paths).items():
            raise changed(file)

    def tasks(self) -> Iterator[Task]:
        """The batches of each case in turn."""
        sources = self.sources
        # Code typed into a notebook has no file to compare, so its work is never reused.
        origin = self.scenario.fingerprint() if self.scenario.path else uuid.uuid4()
        common = joblib.hash(
            (sources.code, inputs.versions(), origin, self._inputs(), self.policies, self.seed)
        )
        for number, case in enumerate(self.cases):
            values = case.settings.model_dump()
            size = case.world.runs_per_batch
            starts = range(0, self.runs, size)
            for start, policies in itertools.product(starts, self._groups(case.world)):
                runs = range(start, min(start + size, self.runs))
                traced = self.traced.intersection(runs)
                key = hashlib.sha256(f"{common}{values}{runs}{policies}{sorted(traced)}".encode())
                batch = Batch(self.seed, runs, policies, traced)
                yield Task(number, self.scenario, values, batch, key.hexdigest()[:32], sources)

    def _groups(self, world: BaseWorld) -> Iterable[tuple[str, ...]]:
        """The policies that run together. A lone, long batch is halved, to use a second core."""
        is_long = 0 < _LONG_RUN_STEPS * world.step_s <= world.duration_s < math.inf
        parts = 2 if is_long and self.runs <= world.runs_per_batch and len(self.cases) == 1 else 1
        return itertools.batched(self.policies, math.ceil(len(self.policies) / parts), strict=False)

    def manifest(self, records: Sequence[Mapping[str, Record]]) -> dict[str, Any]:
        """All that it takes to run the experiment again, and to read the tables of its records."""
        worlds = [case.world for case in self.cases]
        first = worlds[0]
        settings, *others = (case.settings.model_dump(mode="json") for case in self.cases)
        # A setting that is not varied may still be worked out for each case.
        settings |= {
            name: "auto" for other in others for name in other if other[name] != settings[name]
        }
        return {
            "format": FOLDER_FORMAT,
            "scenario": self.scenario.name,
            "about": self.scenario.about,
            "command": self._command(),
            "settings": {name: settings[name] for name in settings if name not in self.varied},
            "varied": self.varied,
            "policies": list(self.policies),
            "yardsticks": self.oracles,
            "runs": self.runs,
            "seed": self.seed,
            "traced": sorted(self.traced),
            "headline": first.headline,
            "key_metrics": _each_once(world.key_metrics for world in worlds),
            "lower_is_better": _each_once(world.lower_is_better for world in worlds),
            "step": first.step,
            "notes": self._notes(records),
            "answers": [],
            "exports": [],
            "inputs": self._inputs(),
            "versions": inputs.versions(),
        }

    @property
    def oracles(self) -> list[str]:
        """The policies that know what no device could."""
        offered = self.cases[0].world.policies
        return [name for name in self.policies if isinstance(offered.get(name), Oracle)]

    def answers(self, result: ResultTables) -> list[str]:
        """The sentences with which the scenario answers its own question."""
        answer = self.cases[0].world.answer
        try:
            sentences = answer(result) if answer else []
            return [sentences] if isinstance(sentences, str) else list(map(str, sentences))
        except Exception as error:
            raise blame(error, f"the answer of scenario {self.scenario.name!r}", answer) from error

    def exports(self, result: ResultTables) -> dict[str, str | bytes]:
        """What the scenario exports, as text or bytes by relative path."""
        export = self.cases[0].world.export
        taken = [MANIFEST, "report.html", *(f"{name}.csv" for name in result.manifest["tables"])]
        try:
            files = export(result) if export else {}
            return {_export_path(name, files[name], taken): files[name] for name in files}
        except Exception as error:
            raise blame(error, f"the export of scenario {self.scenario.name!r}", export) from error

    def _grid(self, vary: Mapping[str, Iterable[Any]]) -> list[tuple[dict[str, Any], Settings]]:
        """Each case's varied values and its settings. A repeated value counts once."""
        axes = {}
        for name, values in vary.items():
            axes[name] = list(values) if isinstance(values, Iterable) else []
            if isinstance(values, str) or not axes[name]:
                raise InputError(f"to vary {name}, give it a list of values")
            if name in self.given:
                raise InputError(f"{name} is both set and varied; choose one")
        require("the number of cases", math.prod(map(len, axes.values())), 1, MOST_CASES)
        points = {}
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            settings = self.scenario.settings.parse(self.given | chosen)
            parsed = settings.model_dump(mode="json")
            varied = {name: "none" if parsed[name] is None else parsed[name] for name in axes}
            points[repr(varied)] = (varied, settings)
        return list(points.values())

    def _case(self, varied: dict[str, Any], settings: Settings) -> Case:
        settings = settings.resolve(self.scenario, self.seed, self.runs)
        return Case(varied, settings, self.scenario.sample(settings, self.seed))

    def _checked(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Stop at the first case that lacks a policy or passes a limit, and build no more."""
        decisions = 0.0
        traced_decisions = 0.0
        for case in cases:
            for name in self.policies:
                if name not in (*case.world.policies, *case.world.compared):
                    raise unknown("policy", name, case.world.policies)
            decisions += case.world.decisions * len(self.policies) * self.runs
            require("the number of decisions", decisions, 0, MOST_DECISIONS)
            traced_decisions += case.world.traced_decisions * len(self.policies) * len(self.traced)
            if traced_decisions > MOST_TRACED_DECISIONS:
                raise InputError(
                    f"the trace would hold more than {MOST_TRACED_DECISIONS:,} decisions; "
                    "trace fewer runs, or use --trace none"
                )
            yield case

    def _sources(self, paths: Iterable[Path]) -> Sources:
        script = self.scenario.path
        is_users = script and script not in built_in().values()
        modules = inputs.modules_beside(script) if script and is_users else ()
        return Sources(
            code=inputs.code_digest(),
            modules={module: inputs.file_digest(module) for module in sorted(modules)},
            data={path: inputs.digests(path) for path in sorted(paths)},
            working_folder=Path.cwd(),
        )

    def _inputs(self) -> dict[str, str]:
        """The digests of the script, the modules beside it and the files that settings name."""
        found = {}
        if script := self.scenario.path:
            if self.scenario.source is not None:
                found[script.name] = hashlib.sha256(self.scenario.source).hexdigest()
            else:
                found |= inputs.digests(script)
            for module, digest in self.sources.modules.items():
                found[module.relative_to(script.parent).as_posix()] = digest
        for path, digests in self.sources.data.items():
            for name, digest in digests.items():
                is_taken = found.get(name, digest) != digest  # by a namesake in another folder
                found[f"{path}: {name}" if is_taken else name] = digest
        return found

    def _notes(self, records: Sequence[Mapping[str, Record]]) -> list[str]:
        """Each note once, with its cases unless it holds for all."""
        cases_of: defaultdict[str, list[str]] = defaultdict(list)
        for case, by_policy in zip(self.cases, records, strict=True):
            label = ", ".join(f"{name}={value}" for name, value in case.varied.items())
            from_runs = (record.notes for record in by_policy.values())
            for note in _each_once([case.world.notes, *from_runs]):
                cases_of[note].append(label)
        return [
            note if len(labels) == len(self.cases) else f"with {'; '.join(labels)}: {note}"
            for note, labels in cases_of.items()
        ]

    def _command(self) -> str:
        scenario = self.scenario
        if not scenario.is_scripts_own:
            return ""  # it was put together in Python, and no command names it
        is_built_in = scenario.path == built_in().get(scenario.name)
        words = ["desim", "run", scenario.name if is_built_in else f"{scenario.name}.py"]
        for name, value in self.given.items():
            words += ["--set", f"{name}={value}"]
        for name, values in self.varied.items():
            words += ["--vary", f"{name}={','.join(map(str, values))}"]
        words += ["--policy", ",".join(self.policies)]
        words += ["--runs", str(self.runs)]
        words += ["--seed", str(self.seed)]
        words += ["--trace", ",".join(map(str, sorted(self.traced))) or "none"]
        return shlex.join(words)


def _policy_names(wanted: str | Iterable[str] | None, world: BaseWorld) -> tuple[str, ...]:
    if wanted is None:
        wanted = world.compared
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    if names == ["all"]:
        names = list(world.policies or world.compared)
    if not names:
        raise InputError("there is no policy to run; name one, or call add_policies() in build()")
    return tuple(dict.fromkeys(names))


def _runs_to_trace(trace: Traced, runs: int) -> frozenset[int]:
    if isinstance(trace, Iterable) and not isinstance(trace, str):
        return frozenset(_whole("a run to trace", run, 0, runs - 1) for run in trace)
    if trace is None or trace == "none":
        return frozenset()
    if trace == "all":
        return frozenset(range(runs))
    return frozenset([_whole("a run to trace", trace, 0, runs - 1)])


def _export_path(name: str | Path, content: object, taken: Sequence[str]) -> str:
    path = Path(name)
    if path.anchor or ".." in path.parts or not path.parts:
        raise InputError(f"{str(name)!r} must be a path inside the results folder")
    if path.as_posix() in taken:
        raise InputError(f"desim writes {str(name)!r} itself; choose another name")
    if not isinstance(content, str | bytes):
        raise InputError(f"{str(name)!r} must be given text or bytes, not {type(content).__name__}")
    return path.as_posix()


def _each_once(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(itertools.chain.from_iterable(lists)))


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)
