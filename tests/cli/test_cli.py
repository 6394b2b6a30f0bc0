import errno
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from helpers import files

import desim
from desim.experiments.catalogue import built_in
from desim.experiments.folder import Folder

QUICK = "run node_selection --set slots=5 --runs 2 --no-report"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run node_selecton", "did you mean 'node_selection'"),
        ("run mine.py", "no script at mine.py"),
        ("run node_selection --set slot=3", "did you mean 'slots'"),
        ("run node_selection --policy tompson", "did you mean 'thompson'"),
        ("run node_selection --set slots=0", "a whole number from 1 to 10,000,000"),
        ("run node_selection --set slots", "NAME=VALUE"),
        ("run node_selection --set handover_s=2", "from 0 to 1"),
        ("run node_selection --vary slots=5,x", "slots cannot be 'x'"),
        ("run node_selection --vary slots=5 --vary slots=6", "varied twice"),
        ("run node_selection --vary slots=5 --set slots=6", "both set and varied"),
        ("run node_selection --runs 0", "runs must be"),
        ("run node_selection --runs 2000000", "1,000,000"),
        ("run node_selection --runs 1000000 --set slots=1000000", "number of decisions"),
        ("run node_selection --runs 1000 --trace all", "--trace none"),
        ("run node_selection --trace 100", "from 0 to 99"),
        ("run node_selection --seed -1", "seed must be"),
        ("run node_selection --jobs 0", "jobs must be"),
        ("run node_selection --colour", "--help"),
        ("run survivor_mission --set access=oma", "one of noma_pa, noma_equal, fdma, tdma"),
        ("run survivor_mission --set battery_j=1e12", "1,000,000 visits"),
        ("run field_mission --set wind_m_s=12", "must be below airspeed_m_s"),
        ("run field_mission --set sites=absent.csv", "absent.csv"),
        ("run field_mission --set base_lat=0 --set base_lon=0", "no site can be visited"),
        ("run disaster_network --set backhaul=ucd", "did you mean 'ucb'"),
        ("report nowhere", "no finished results"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(cli, line, words):
    status, out, error = cli(line)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert words in error
    assert not list(Path().iterdir())


def test_list_names_every_scenario_setting_and_policy(cli):
    assert all(name in cli("list")[1] for name in built_in())
    listing = cli("list survivor_mission")[1]
    assert all(word in listing for word in ("battery_j", "150000", "bucb1", "planner"))


def test_a_new_script_gives_the_built_ins_results_and_is_never_overwritten(cli):
    options = "--set slots=9 --runs 2 --no-report"
    assert cli("new mine --from outage")[0] == 0
    subprocess.run([sys.executable, "mine.py", *options.split()], check=True, capture_output=True)
    _, out, error = cli(f"run outage {options}")
    assert files("outputs/mine")["runs.csv"] == files("outputs/outage")["runs.csv"]
    assert "outputs/outage" in out
    assert "'bs1 fail' at 300 s comes after the run has ended" in error
    assert cli("new mine --from outage")[0] == 2


def test_the_manifests_command_repeats_the_run(cli):
    cli(f"{QUICK} --vary range_m=none,90 --seed 4 --policy dvs --trace 1 --out first")
    command = json.loads(Path("first/manifest.json").read_text())["command"]
    cli(command.removeprefix("desim") + " --no-report --out second")
    assert files("first") == files("second")


def test_a_mistake_in_a_script_names_its_line_and_writes_nothing(cli):
    Path("mine.py").write_text("import desim\n\nscenario = desim.Scenario(Setings)\n")
    status, _, error = cli("run mine.py")
    assert status == 2
    assert "NameError" in error
    assert "mine.py, line 3" in error
    assert not Path("outputs").exists()


def test_a_second_experiment_replaces_all_of_the_first_and_none_of_the_users(cli):
    cli("run field_mission --policy patrol --runs 1 --no-report --out out")
    Path("out/plans/mine.txt").write_text("mine")
    cli(f"{QUICK} --trace none --out out")
    tables = {"summary.csv", "runs.csv", "curves.csv", "differences.csv"}
    assert set(files("out")) == {*tables, "manifest.json", "plans/mine.txt"}


@pytest.mark.parametrize("name", ["summary.csv", "tracks.csv", "manifest.json"])
def test_a_users_file_is_never_replaced(cli, name):
    Path(name).write_text("mine")
    status, _, error = cli(f"{QUICK} --out .")
    assert (status, Path(name).read_text()) == (2, "mine")
    assert name in error
    assert not Path("runs.csv").exists()


def test_a_manifest_cannot_delete_files_outside_its_folder(cli):
    cli(f"{QUICK} --out out")
    Path("mine.txt").write_text("mine")
    manifest = json.loads(Path("out/manifest.json").read_text())
    Path("out/manifest.json").write_text(
        json.dumps(manifest | {"files": manifest["files"] | {"../mine.txt": None}})
    )
    assert cli(f"{QUICK} --out out")[0] == 0
    assert Path("mine.txt").exists()


def test_a_second_command_on_one_folder_is_refused(cli):
    with Folder(Path("out")):
        status, _, error = cli(f"{QUICK} --out out")
    assert status == 2
    assert "another desim" in error


@pytest.mark.parametrize(
    ("method", "code"),
    [("mkdir", errno.EROFS), ("write_bytes", errno.ENOSPC), ("write_text", errno.ENOSPC)],
)
def test_a_full_or_read_only_folder_keeps_its_results(cli, monkeypatch, method, code):
    def refuse(path, *_, **__):
        raise OSError(code, "the disk refuses", str(path))

    cli(f"{QUICK} --out out")
    before = files("out")
    monkeypatch.setattr(Path, method, refuse)
    status, _, error = cli(f"{QUICK} --seed 1 --out out")
    assert (status, error.count("\n")) == (2, 1)
    assert files("out").items() >= before.items()


@pytest.mark.parametrize("moves", [0, 3])
def test_an_interrupt_while_files_are_replaced_is_made_good_by_the_same_command(
    cli, monkeypatch, moves
):
    import shutil

    cli(f"{QUICK} --out whole")
    cli(f"{QUICK} --seed 1 --out out")
    move, calls = shutil.move, iter(range(1000))

    def interrupted(*paths):
        if next(calls) == moves:
            raise KeyboardInterrupt
        move(*paths)

    monkeypatch.setattr(shutil, "move", interrupted)
    assert cli(f"{QUICK} --out out")[0] == 130
    assert not Path("out/manifest.json").exists()
    cli(f"{QUICK} --out out")
    assert files("out") == files("whole")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "desim", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True).stderr
    assert not any(name in imports for name in ("numpy", "pydantic", "simpy"))


@pytest.mark.parametrize("name", built_in())
def test_every_setting_at_its_edges_gives_a_result_or_a_clear_error(name):
    scenario = desim.load_scenario(name)
    fields = scenario.settings.model_fields
    small = {
        "slots": 12,
        "deadline_s": 700,
        "battery_j": 2500,
        "clusters": 3,
        "walker_satellites": 24,
        "duration_s": 60,
        "duration_h": 1,
        "map_cells": 100,
        "villages": 2,
        "villagers": 2,
    }
    small = {key: value for key, value in small.items() if key in fields}
    policies = None
    if "slots" in small:
        policies = ["ucb", "thompson", "tracker", "geo"]
    if name == "measured_links":
        policies = ["ucb", "thompson", "tracker"]
    if "deadline_s" in small:
        policies = ["bucb2", "planner"]
    if name == "leo_access":
        small["walker_altitude_km"] = 8000
    desim.run(scenario, small, policies=policies, runs=1)  # or every error below would pass
    for setting, field in fields.items():
        limits = [
            getattr(limit, key)
            for limit in field.metadata
            for key in ("ge", "le")
            if hasattr(limit, key)
        ]
        if setting in (*small, "users", "uavs", "most_residents"):  # at their top, these take long
            limits = limits[:1]
        for value in {0, -1, *limits}:
            try:
                result = desim.run(
                    scenario, small | {setting: value}, policies=policies, runs=2, trace=[]
                )
            except desim.InputError:
                continue
            headline = result.runs[result.manifest["headline"]]
            if name == "store_and_forward":
                headline = headline.dropna()  # a run without messages has no share delivered
            assert (headline >= 0).all(), (setting, value)
        wrong_kind = 2 if field.annotation is bool else True
        for value in (1e300, float("nan"), float("inf"), wrong_kind, [1]):
            with pytest.raises(desim.InputError, match=setting):
                scenario.settings.parse({setting: value})
