"""The unit of work: a batch of one case's runs, on exactly the inputs that the manifest names."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from desim.core.errors import InputError
from desim.core.records import Batch, Record
from desim.core.settings import Settings
from desim.experiments.inputs import code_digest, digests, file_digest, paths_in
from desim.experiments.scenario import Scenario
from desim.kernel.simulation import simulate


@dataclass(frozen=True)
class Sources:
    """The code and the data with which an experiment began."""

    code: str  # the digest of desim itself
    modules: dict[Path, str]  # the digests of the modules beside the script
    data: dict[Path, dict[str, str]]  # by a setting's path, the digests of the files behind it
    working_folder: Path

    def check_code(self) -> None:
        """Refuse to work in a process that has other code."""
        if self.code != code_digest():
            raise InputError("a worker has another version of desim; install the same on all")
        for module, digest in self.modules.items():
            _check_module(module, digest)

    def locate(self, path: Path) -> Path:
        """Where this process, which may have another working folder, finds the same bytes."""
        for candidate in path, self.working_folder / path:
            if digests(candidate) == self.data[path]:
                return candidate
        raise changed(path)


@dataclass(frozen=True)
class Task:
    """What a worker does at a time, and what a checkpoint holds."""

    case: int
    scenario: Scenario
    settings: dict[str, Any]
    batch: Batch
    key: str  # changes with anything that could change the result
    sources: Sources

    def __call__(self) -> dict[str, Record]:
        """Each policy's record of the batch."""
        self.sources.check_code()
        settings = self.scenario.settings.parse(self.settings)
        paths = {name: self.sources.locate(path) for name, path in paths_in(settings).items()}
        try:
            return self._simulate(settings.model_copy(update=paths))
        finally:  # a file may have been saved while the batch ran
            for path in paths_in(settings).values():
                self.sources.locate(path)

    def _simulate(self, settings: Settings) -> dict[str, Record]:
        build = partial(self.scenario.build, settings, self.batch.seed)
        return simulate(build, self.batch, self.scenario.shared)


def changed(path: Path) -> InputError:
    """The error for an input that is no longer what the experiment began with."""
    return InputError(
        f"{path} has changed since the experiment began, or a worker has another copy of it; "
        "give every worker the same file, and run the command again"
    )


@cache  # a process imports a module once, so later edits do not reach it
def _check_module(module: Path, digest: str) -> None:
    if module.is_file() and file_digest(module) != digest:
        raise changed(module)
