"""The rule of the verdicts, the measures behind it, and both studies from end to end."""

import json
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import desim
from desim.core.errors import InputError
from desim.core.records import Record
from desim.experiments.catalogue import built_in
from desim.experiments.statistics import Estimate
from desim.network.policies import selection_policies
from desim.studies import compare, mission_paper, reproduce, selection_paper
from desim.studies.trials import simulate, trial
from desim.studies.verdicts import (
    DIRECTION,
    FAILS,
    HOLDS,
    UNMEASURED,
    doubling_slope,
    gain_percent,
    judge,
    judge_growth,
    saving_percent,
)


def about(mean, margin):
    return Estimate(mean, mean - margin, mean + margin, 100)


@pytest.mark.parametrize(
    ("paper", "ours", "verdict"),
    [
        (60, about(46, 1), HOLDS),
        (60, about(74, 1), HOLDS),
        (60, about(44, 1), DIRECTION),
        (60, about(76, 1), DIRECTION),
        (60, about(5, 0.1), FAILS),
        (60, about(60, 70), FAILS),
        (60, about(-60, 1), FAILS),
        (None, about(3, 1), HOLDS),
        (None, about(0.5, 0.1), FAILS),
    ],
)
def test_the_rule(paper, ours, verdict):
    assert judge("", "", paper, ours).verdict == verdict


def test_an_interval_across_the_line_is_borderline():
    assert judge("", "", 60, about(46, 2)).is_borderline
    assert not judge("", "", 60, about(60, 2)).is_borderline


def test_sublinear_needs_the_bound_and_more_than_a_transient():
    assert judge_growth("", "", about(0.3, 0.01)).verdict == HOLDS
    assert judge_growth("", "", about(0.3, 0.01), "rising").verdict == FAILS
    assert judge_growth("", "", about(0.45, 0.1)).verdict == FAILS


def test_measures_are_paired():
    base = np.random.default_rng(0).uniform(1, 100, 50)
    assert gain_percent(1.2 * base, base)[:3] == pytest.approx([20] * 3)
    assert doubling_slope(base, math.sqrt(2) * base)[:3] == pytest.approx([0.5] * 3)
    base[3] = math.nan
    assert saving_percent(0.8 * base, base) == pytest.approx([20, 20, 20, 49])


@pytest.mark.parametrize(("name", "regret"), [("ucb", 121.5), ("thompson", 35.1), ("dvs", 91.9)])
def test_regret_on_fixed_arms_matches_a_separate_implementation(name, regret):
    played = selection_paper.play_fixed_arms(selection_policies()[name], [10, 1000], 400, 0)
    assert played[-1].mean() == pytest.approx(regret, abs=2)


def test_theorem_one_holds_for_the_printed_variance_alone(monkeypatch):
    monkeypatch.setattr(selection_paper, "RULINGS", {"defaults": {}})
    paper = selection_paper.SelectionPaper(runs=100, seed=0)
    paper.records = simulate(paper.trials(), seed=0, jobs=1)
    verdicts = {
        reading: [finding.verdict for finding in found if finding.unit == "slope"]
        for reading, found in paper.findings().items()
    }
    assert verdicts == {"defaults": [HOLDS, FAILS], "dvs_std": [FAILS, FAILS]}


def test_trials_match_plain_runs_and_keep_each_missions_curve():
    given = {"battery_j": 20_000, "access": "fdma"}
    case = trial("survivor_mission", ["bucb1"], 7, **given)
    assert case == trial("survivor_mission", ["bucb1"], 7, clusters=25, **given)
    case = replace(case, followed="served")
    record = simulate([case], seed=3, jobs=2)[case]["bucb1"]
    plain = desim.run("survivor_mission", given, policies="bucb1", runs=7, seed=3, trace="all")
    assert record.metrics["served"].tolist() == plain.values("served", "bucb1").tolist()
    early = plain.choices.query("step <= 10").groupby("run")["reward"].sum()
    assert mission_paper.served(record, 10).tolist() == early.tolist()


def test_visits_to_serve_counts_from_one():
    curve = {"followed": {"curve": np.array([0, 4, 8, 12])}}
    record = Record(traces=dict.fromkeys(range(3), curve))
    assert mission_paper.visits_to_serve(record, np.array([8, 9, 13])).tolist() == [2, 3, 4]


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """A small reproduction: the defaults and the settings as printed, with short sweeps."""
    folder = tmp_path_factory.mktemp("reproduce")
    (folder / "notes.txt").write_text("mine")
    with pytest.MonkeyPatch.context() as patch:
        for readings in selection_paper.RULINGS, mission_paper.READINGS:
            for name in list(readings):
                if name not in ("defaults", "OMA is tdma") and "as printed" not in name:
                    patch.delitem(readings, name)
        patch.setitem(mission_paper.SWEEPS, "power_dbm", (10, 40))
        patch.setitem(mission_paper.SWEEPS, "clusters", (5, 25))
        text = reproduce.reproduce(folder, runs=4, jobs=1)
    return folder, text


def test_reproduce_judges_the_claims(reproduced):
    folder, text = reproduced
    claims = pd.read_csv(folder / "claims.csv")

    def one(reading, words, source="Abstract"):
        rows = claims[claims["claim"].str.contains(words) & claims["source"].str.contains(source)]
        (row,) = rows[rows["reading"] == reading].itertuples()
        return row

    # The means are those of a separate implementation.
    assert one("defaults", "than thompson").mean == pytest.approx(-6.7, abs=1.5)
    assert one("dvs_std", "than ucb").mean == pytest.approx(13.8, abs=2)
    assert one("defaults", "serves more").mean == pytest.approx(17.6, abs=3)
    assert one("defaults", "OMA, with ucb", "Table 3").claimed == pytest.approx(260)
    assert one("defaults", "fixed arms").mean < 0.4
    assert set(claims[claims["claim"].str.contains("moving scene")]["verdict"]) == {FAILS}
    assert one("OMA is tdma", "serves more").verdict == FAILS
    printed = "battery_j=1000 (as printed)"
    assert one(printed, "converges").verdict == UNMEASURED
    assert one(printed, "bucb1 serves", "Table 4").verdict == UNMEASURED
    assert "than thompson: does not hold" in text
    lead = one("defaults", "serves more")
    row = f"| NOMA serves more than OMA | +60.0 % | {lead.mean:+.1f} % ({lead.ci_low:+.1f} to"
    assert row in (folder / "tables.md").read_text("utf-8")


def test_reproduce_writes_one_offline_page_and_keeps_other_files(reproduced):
    folder, _ = reproduced
    files = json.loads((folder / "manifest.json").read_text())["files"]
    page = (folder / "report.html").read_text("utf-8")
    figures = [name for name in files if name.startswith("figures/")]
    assert len(figures) == 2 * page.count('src="data:image/') == 26
    assert all(f'href="{name}"' in page for name in figures)
    assert "://" not in page
    assert all(f'id="{name}"' in page for name in re.findall(r'href="#(\w+)"', page))
    assert 'href="#selection_fig6"' in page
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("action", [desim.load, desim.redraw])
def test_a_study_is_not_opened_as_one_experiment(reproduced, action):
    with pytest.raises(InputError, match="desim reproduce"):
        action(reproduced[0])


@pytest.mark.parametrize(
    ("study", "file"), [(reproduce.reproduce, "claims.csv"), (compare.compare, "comparison.md")]
)
def test_studies_refuse_before_any_work(tmp_path, study, file):
    for bad in {"runs": 1}, {"runs": 10**6}, {"seed": -1}:
        with pytest.raises(InputError, match=next(iter(bad))):
            study(tmp_path / "new", **bad)
    assert not (tmp_path / "new").exists()
    (tmp_path / file).write_text("mine")
    with pytest.raises(InputError, match="not written by desim"):
        study(tmp_path)
    assert (tmp_path / file).read_text() == "mine"


def test_a_loss_is_clear_paired_and_to_a_policy_that_a_device_could_run():
    rng = np.random.default_rng(0)
    base, noise = rng.uniform(1, 9, 30), np.resize([-1.0, 1.0], 30)
    scores = {
        "tracker": base,
        "oracle": base + 1,
        "kl_ucb": base + 0.01,
        "thompson": base + 0.05 + noise,
        "ucb": base - 1,
    }
    records = {name: Record([{"throughput_bps_hz": values}]) for name, values in scores.items()}
    comparison = compare.Comparison("node_selection", {}, records, "throughput_bps_hz", ["oracle"])
    assert comparison.best_paper == "thompson"
    assert [loss.versus for loss in comparison.losses("tracker")] == ["kl_ucb"]


def test_the_comparison_covers_every_scenario_that_a_papers_policy_can_play():
    others = {"store_and_forward", "towers_down"}
    assert {name for name, _, _ in compare.CASES} == set(built_in()) - others
    for name, given, runs in compare.CASES:
        trial(name, ["all"], runs, **given)


def test_compare_agrees_with_plain_runs(tmp_path, monkeypatch):
    mission = {"demand": "waiting", "clusters": 5, "deadline_s": 3000}
    cases = [("node_selection", {"slots": 100}, 5), ("survivor_mission", mission, 3)]
    monkeypatch.setattr(compare, "CASES", cases)
    compare.compare(tmp_path, jobs=1)
    plain = desim.run("survivor_mission", mission, policies="all", runs=3)
    expected = plain.estimate("served", "planner").mean / plain.estimate("served", "patrol").mean
    rows = pd.read_csv(tmp_path / "comparison.csv")
    gains = rows.query("policy == 'planner' and measure == 'gain_percent' and versus == 'patrol'")
    assert gains["mean"].item() == pytest.approx(100 * (expected - 1))
    page = (tmp_path / "comparison.md").read_text("utf-8")
    assert all(f"`{policy}`" in page for policy in [*plain.policies, "oracle"])
