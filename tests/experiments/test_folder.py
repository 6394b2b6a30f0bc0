"""The results folder: older formats open, and nothing that a user did in it is lost."""

import json
import math
import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT
from helpers import changed, files

import desim
from desim.scenarios import node_selection

QUICK = "run node_selection --set slots=5 --runs 2 --no-report"


def old_folder(name, version=1):
    """A copy of a folder that desim 0.1.0 wrote in format 1, or 0.2.0 in format 2."""
    shutil.copytree(ROOT / "tests" / "data" / f"format{version}" / name, "old")
    os.utime("old/manifest.json")  # as it was written last
    return Path("old")


@pytest.mark.parametrize(
    ("version", "name", "key_metric", "exports"),
    [
        (1, "node_selection", "regret", 0),
        (1, "field_mission", "mean_wait_s", 5),
        (2, "disaster_network", "mean_delay_s", 5),
    ],
)
def test_an_old_folder_opens_whole_and_draws_its_report(cli, version, name, key_metric, exports):
    folder = old_folder(name, version)
    before = files(folder)
    result = desim.load(folder)
    for table in result.manifest["tables"]:
        assert result.table(table).shape == pd.read_csv(folder / f"{table}.csv").shape
    assert key_metric in result.key_metrics
    assert result.lower_is_better(key_metric)
    assert not result.lower_is_better(result.headline)
    assert len(result.manifest["exports"]) == exports
    assert files(folder) == before

    assert cli("report old")[0] == 0
    page = (folder / "report.html").read_text()
    assert all(policy in page for policy in result.policies)
    del before["manifest.json"]
    assert files(folder).items() >= before.items()
    assert desim.load(folder).summary.equals(result.summary)


def test_a_new_experiment_replaces_a_folder_of_format_1(cli):
    old_folder("field_mission")
    assert cli(f"{QUICK} --out old")[0] == 0
    cli(f"{QUICK} --out fresh")
    assert files("old") == files("fresh")


def test_an_edited_plan_in_a_folder_of_format_1_is_kept(cli):
    plan = next(old_folder("field_mission").rglob("*.plan"))
    plan.write_text("mine")
    os.utime(plan, (time.time() + 60,) * 2)
    status, _, error = cli(f"{QUICK} --out old")
    assert (status, plan.read_text()) == (2, "mine")
    assert plan.name in error


def test_a_later_format_is_refused(cli):
    path = old_folder("node_selection") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    assert "upgrade desim" in cli("report old")[2]


@pytest.mark.parametrize("name", ["runs.csv", "tracks.csv"])
def test_an_edited_file_stops_the_next_run_until_it_is_moved(cli, name):
    cli(f"{QUICK} --out out")
    path = Path("out", name)
    path.write_text(path.read_text() + "\n")
    edited = files("out")
    status, _, error = cli(f"{QUICK} --trace none --out out")
    assert (status, files("out")) == (2, edited)
    assert f"{name} has been edited" in error
    path.rename("mine.csv")
    assert cli(f"{QUICK} --trace none --out out")[0] == 0


def test_drawing_the_report_again_does_not_adopt_an_edit(cli, monkeypatch):
    monkeypatch.setattr(
        "desim.api.write_report", lambda _, folder, __: (folder / "report.html").write_text("page")
    )
    cli(f"{QUICK} --out out")
    path = Path("out/runs.csv")
    path.write_text(path.read_text() + "\n")
    assert cli("report out")[0] == 0
    assert "runs.csv has been edited" in cli(f"{QUICK} --out out")[2]


def test_sorted_tables_give_the_same_pairs_and_positions(tmp_path):
    fresh = desim.run("node_selection", {"slots": 30}, runs=9, out=tmp_path, report=False)
    for name, column in ("runs", "regret"), ("summary", "mean"), ("tracks", "x_m"):
        path = tmp_path / f"{name}.csv"
        pd.read_csv(path).sort_values(column).to_csv(path, index=False)
    stored = desim.load(tmp_path)
    pair = "regret", "ucb", "dvs"
    assert stored.difference(*pair) == pytest.approx(fresh.difference(*pair))
    assert stored.ranking() == fresh.ranking()
    assert stored.trace().position("user", 12) == fresh.trace().position("user", 12)


def run_with(change, **options):
    options = {"runs": 2, "policies": ["ucb", "random"], "report": False} | options
    return desim.run(changed(node_selection, change), {"slots": 30}, **options)


def test_ranking_respects_lower_is_better_and_puts_no_value_last():
    result = run_with(lambda network: None, policies=["random", "ucb", "dvs", "oracle"])
    rows = result.summary["metric"] == "regret"
    result.summary.loc[rows, "mean"] = [math.nan, 5.0, 3.0, 0.0]
    result.manifest["headline"] = "regret"
    assert result.ranking() == ["dvs", "ucb", "random"]
    result.manifest["lower_is_better"] = []
    assert result.ranking() == ["ucb", "dvs", "random"]


def test_the_terminal_shows_a_scripts_key_metrics_and_its_answer(cli):
    Path("mine.py").write_text(
        "import desim\n"
        "from desim.scenarios import node_selection\n"
        "def build(settings):\n"
        "    network = node_selection.build(settings)\n"
        "    network.key_metrics = ['outage_share']\n"
        "    network.answer = lambda result: [f'{len(result.policies)} policies ran.']\n"
        "    return network\n"
        "scenario = desim.Scenario(node_selection.Settings, build)\n"
    )
    _, out, _ = cli("run mine.py --set slots=5 --runs 2 --policy ucb,dvs --no-report")
    assert out.splitlines()[1].split() == ["policy", "throughput_bps_hz", "outage_share"]
    assert "2 policies ran." in out
    assert desim.load("outputs/mine").manifest["answers"] == ["2 policies ran."]


def test_an_export_may_be_text_or_bytes(tmp_path):
    exported = {"a/b.kmz": b"\xff\x00", "c.txt": "七尾\n"}
    result = run_with(lambda network: setattr(network, "export", lambda _: exported), out=tmp_path)
    assert result.manifest["exports"] == list(exported)
    assert files(tmp_path).items() >= {"a/b.kmz": b"\xff\x00", "c.txt": "七尾\n".encode()}.items()


@pytest.mark.parametrize(
    ("exported", "words"),
    [
        ({"../a.txt": "a"}, "inside the results"),
        ({"a": 1}, "text or bytes"),
        ({"runs.csv": ""}, "itself"),
    ],
)
def test_a_bad_export_is_named(tmp_path, exported, words):
    with pytest.raises(desim.ScriptError, match=words):
        run_with(lambda network: setattr(network, "export", lambda _: exported), out=tmp_path)


@pytest.mark.parametrize("command", [f"{QUICK} --out out", "report out"])
def test_a_read_only_subfolder_is_refused_before_anything_is_deleted(cli, monkeypatch, command):
    def write_report(_, folder, __):
        (folder / "figures").mkdir()
        (folder / "figures" / "map.png").write_text("a map")
        (folder / "report.html").write_text("a page")

    monkeypatch.setattr("desim.api.write_report", write_report)
    cli(f"{QUICK.removesuffix('--no-report')} --out out")
    before = files("out")
    Path("out/figures").chmod(0o555)
    # The superuser may write anywhere, so this reads the mode as it would be read for others.
    monkeypatch.setattr(os, "access", lambda path, _: bool(Path(path).stat().st_mode & 0o200))
    status, _, error = cli(command)
    Path("out/figures").chmod(0o755)
    assert status == 2
    assert "figures is read-only" in error
    assert files("out") == before
