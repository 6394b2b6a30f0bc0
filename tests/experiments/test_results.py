import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import changed, files
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import desim
from desim.experiments.csv_files import column_types, read_csv, write_csv
from desim.experiments.statistics import ratio
from desim.scenarios import node_selection


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    vary = {"battery_j": [3000, 9000], "demand": ["instant", "waiting"]}
    return desim.run("survivor_mission", vary=vary, runs=7, out=out, report=False), out


def test_a_folder_loads_into_the_same_tables(sweep):
    fresh, out = sweep
    stored = desim.load(out)
    for name in fresh.manifest["tables"]:
        pd.testing.assert_frame_equal(stored.table(name), fresh.table(name), check_exact=True)


def test_the_files_have_the_promised_columns(sweep):
    _, out = sweep
    header = {path.stem: path.read_text().partition("\n")[0] for path in out.glob("*.csv")}
    assert header["summary"] == "battery_j,demand,policy,metric,mean,ci_low,ci_high,runs"
    assert header["runs"].startswith("battery_j,demand,policy,run,served,")
    assert header["schedule"] == (
        "battery_j_setting,demand,policy,run,node,activity,place,"
        "start_s,end_s,energy_j,battery_j,charged_j"
    )
    assert json.loads((out / "manifest.json").read_text())["format"] == 2


def test_intervals_are_students_and_differences_are_paired(sweep):
    result, case = sweep[0], {"battery_j": 9000, "demand": "waiting"}
    ours, theirs = (result.values("served", policy, **case) for policy in ("ucb", "random"))
    summary = result.table("summary", **case).query("policy == 'ucb' and metric == 'served'")
    interval = stats.ttest_1samp(ours, 0).confidence_interval()
    assert summary[["ci_low", "ci_high"]].iloc[0].tolist() == approx(list(interval))
    curve = result.table("curves", **case).query("policy == 'ucb' and metric == 'served'")
    assert curve[["ci_low", "ci_high"]].iloc[-1].tolist() == approx(list(interval))

    result = desim.run("node_selection", {"slots": 50}, policies=["ucb", "dvs"], runs=9)
    ours, theirs = (result.values("regret", policy) for policy in result.policies)
    paired = result.differences.query("metric == 'regret'")[["ci_low", "ci_high"]].iloc[0]
    assert paired.tolist() == approx(list(stats.ttest_rel(ours, theirs).confidence_interval()))


def test_a_nodes_state_at_any_time(sweep):
    trace = sweep[0].trace("patrol", battery_j=9000, demand="instant")
    assert trace.state("uav", 0.01)[:3] == (("transmit", "hover"), "cluster 0", True)
    state, hover = (
        trace.state("uav", 129),
        trace.schedule("uav").query("activity == 'hover'").iloc[0],
    )
    assert (state.activities, state.place, state.x_m) == (("fly",), "cluster 1", 50)
    assert state.battery_j == approx(hover["battery_j"] - 0.6026 - 18)
    assert trace.energy("uav").iloc[0][["hover_w", "transmit_w"]].tolist() == approx([4, 10])


def test_asking_for_what_is_not_there_says_what_is(sweep):
    result, case = sweep[0], {"battery_j": 9000, "demand": "instant"}
    for ask, words in [
        (lambda: result.trace(), "battery_j was varied"),
        (lambda: result.trace(run=3, **case), "not traced"),
        (lambda: result.trace("ucbb", **case), "did you mean 'ucb'"),
        (lambda: result.trace(**case).energy("uaav"), "did you mean 'uav'"),
        (lambda: result.trace(**case).state("uav", 1e9), "time_s must be"),
        (lambda: result.estimate("serve", "ucb", **case), "did you mean 'served'"),
    ]:
        with pytest.raises(desim.InputError, match=words):
            ask()


@given(
    st.lists(st.sampled_from([*"=+-@'\",;\n\r\t ", "NA", "001", "七尾", "<b>"]), max_size=4).map(
        "".join
    ),
    st.floats(allow_infinity=False),
)
def test_any_text_and_number_come_back_and_no_cell_is_a_formula(tmp_path_factory, text, number):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    frame = pd.DataFrame({"name": [text, "x"], "value": [number, math.nan]})
    write_csv(frame, path)
    pd.testing.assert_frame_equal(read_csv(path, column_types(frame), 2), frame, check_exact=True)
    assert (
        not pd.read_csv(path, dtype=str, keep_default_na=False)["name"][0]
        .strip()
        .startswith(tuple("=+-@"))
    )


def test_a_truncated_table_is_refused(tmp_path):
    desim.run("node_selection", {"slots": 5}, runs=2, out=tmp_path, report=False)
    lines = (tmp_path / "runs.csv").read_text().splitlines(keepends=True)
    (tmp_path / "runs.csv").write_text("".join(lines[:-1]))
    with pytest.raises(desim.InputError, match=r"runs\.csv is not as desim wrote it"):
        desim.load(tmp_path).table("runs")


def test_the_same_command_gives_the_same_files_and_another_seed_does_not(tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        desim.run("outage", {"slots": 40}, runs=3, seed=seed, out=tmp_path / name, report=False)
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert files(tmp_path / "a")["runs.csv"] != files(tmp_path / "c")["runs.csv"]


def test_a_setting_varied_over_numbers_and_none(tmp_path):
    vary = {"range_m": [None, 100, "100"]}
    desim.run("node_selection", {"slots": 5}, vary=vary, runs=2, out=tmp_path, report=False)
    result = desim.load(tmp_path)
    assert [len(result.values("regret", "ucb", **case)) for case in result.cases] == [2, 2]


def test_a_node_made_outside_build_is_refused():
    relay = desim.Node("relay", channel=desim.PathLoss())
    with pytest.raises(desim.InputError, match="inside build"):
        desim.run(changed(node_selection, lambda network: network.add(relay)), {"slots": 2}, runs=2)


def test_numpy_numbers_serve_as_settings():
    result = desim.run("node_selection", vary={"slots": np.array([3, 4])}, runs=np.int64(2))
    assert result.manifest["varied"] == {"slots": [3, 4]}


def test_a_ratio_is_paired_run_by_run():
    theirs = np.array([1.0, 2.0, 3.0])
    assert ratio(2 * theirs, theirs) == approx((2, 2, 2, 3))
    # The residuals −1, 0 and 1 have a deviation of 1, and the denominators a mean of 2.
    margin = stats.t.ppf(0.975, 2) / 2 / math.sqrt(3)
    assert ratio(np.array([1.0, 4.0, 7.0]), theirs) == approx((2, 2 - margin, 2 + margin, 3))
