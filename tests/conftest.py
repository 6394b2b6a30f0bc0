import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import desim

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not at {folder}")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `desim` in this process, in an empty folder. Gives the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)  # the command sets its own

    def run(line):
        monkeypatch.setattr("sys.argv", ["desim", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            desim.main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def saved(tmp_path):
    """Saves text as a file, and returns its path."""

    def saved(text, name="log.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return saved
