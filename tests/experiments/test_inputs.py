"""Every run uses the bytes that the manifest names."""

import hashlib
import pickle
from pathlib import Path

import pytest

import desim
from desim.experiments import inputs
from desim.experiments.experiment import Experiment
from desim.scenarios import node_selection


class Settings(node_selection.Settings, defaults={"slots": 3}):
    data: Path = desim.setting(Path("data.txt"), "a file that build reads")


def build(settings):
    settings.data.read_text()
    return node_selection.build(settings)


@pytest.fixture
def task(tmp_path, monkeypatch):
    """A task as a worker receives it."""
    monkeypatch.chdir(tmp_path)
    Path("data.txt").write_text("new")
    experiment = Experiment(desim.Scenario(Settings, build), {}, {}, "ucb", 2, 0, None)
    return pickle.loads(pickle.dumps(next(experiment.tasks())))


def test_a_worker_in_another_folder_does_not_use_its_own_older_copy(task, monkeypatch):
    Path("worker").mkdir()
    monkeypatch.chdir("worker")
    Path("data.txt").write_text("old")
    assert task.sources.locate(Path("data.txt")).read_text() == "new"
    assert list(task()) == ["ucb"]
    Path("../data.txt").unlink()
    with pytest.raises(desim.InputError, match=r"data\.txt has changed .* another copy"):
        task()


def test_saving_the_same_bytes_again_does_no_harm(task):
    Path("data.txt").write_text("new")
    assert list(task()) == ["ucb"]


@pytest.mark.parametrize("builds_before", [0, 1])
def test_a_file_saved_while_the_experiment_is_built_or_run_stops_it(task, builds_before):
    builds = iter(range(100))

    def saving(settings):
        if next(builds) == builds_before:
            settings.data.write_text("newer")
        return build(settings)

    with pytest.raises(desim.InputError, match=r"data\.txt has changed"):
        desim.run(desim.Scenario(Settings, saving), runs=1)


def test_a_folder_and_a_shapefile_stand_for_their_files(tmp_path):
    names = ["a.dbf", "a.prj", "a.shp", "a.txt", "more/b.dbf"]
    (tmp_path / "more").mkdir()
    for name in names:
        (tmp_path / name).write_text(name)
    assert list(inputs.digests(tmp_path / "a.shp")) == names[:3]
    assert inputs.digests(tmp_path) == {n: hashlib.sha256(n.encode()).hexdigest() for n in names}
    before = [desim.file_stamp(path) for path in (tmp_path, tmp_path / "a.shp")]
    (tmp_path / "a.dbf").write_text("edited")
    assert desim.file_stamp(tmp_path) not in before
    assert desim.file_stamp(tmp_path / "a.shp") not in before


@pytest.mark.parametrize(
    "line", ["import late", "from late import deeper", "importlib.import_module('late')"]
)
def test_a_module_that_is_imported_late_counts_as_an_input(tmp_path, line):
    script = tmp_path / "mine.py"
    script.write_text(
        "import desim\n"
        "from desim.scenarios import node_selection as base\n"
        f"def run():\n    {line}\n"
        "scenario = desim.Scenario(base.Settings, base.build)\n"
    )
    (tmp_path / "late.py").write_text("import deeper")

    def key_after_editing(name):
        with (tmp_path / name).open("a") as module:
            module.write("# edited\n")
        experiment = Experiment(desim.load_scenario(script), {"slots": 3}, {}, "ucb", 1, 0, None)
        return next(experiment.tasks()).key

    keys = list(map(key_after_editing, ["late.py", "deeper.py", "deeper.py", "unrelated.py"]))
    assert len(set(keys[:3])) == 3
    assert keys[3] == keys[2]


def test_too_large_a_grid_is_refused_at_its_first_case():
    built = []

    def counting(settings):
        built.append(settings)
        return node_selection.build(settings)

    scenario = desim.Scenario(node_selection.Settings, counting)
    with pytest.raises(desim.InputError, match="cases × policies × runs"):
        desim.run(scenario, vary={"slots": range(1, 2001)}, runs=1_000_000)
    assert len(built) == 1
