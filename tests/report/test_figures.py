import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import desim
from desim.core.errors import InputError
from desim.report.figures.drawing import NUMBERS_NOTE, paper_style
from desim.report.figures.energy import mean_power_w
from desim.report.figures.gallery import case_figures, run_figures
from desim.report.figures.lettering import lettered
from desim.report.forks import share_out
from desim.report.scene.scene import Scene
from desim.report.scene.tracks import TracedPath, map_coverage, sky_arc, uncovered_spells
from desim.report.style import activity_colours, policy_look
from desim.report.words import label, number
from desim.report.write import write_report
from desim.scenarios import node_selection

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a missing glyph

AWKWARD = ["<b>x</b>", "$x^$", "_x", "</script>", "=1+1"]


def new_axes():
    return FigureCanvasAgg(Figure()).figure.subplots()


def drawn_texts(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.fixture(scope="module")
def mission():
    return desim.run("survivor_mission", policies=["patrol", "random"], runs=2)


def test_the_report_is_the_same_from_the_files_in_any_style_and_on_any_cores(tmp_path):
    fresh = tmp_path / "fresh"
    desim.run("node_selection", {"slots": 20}, policies="ucb", runs=2, out=fresh)
    with mpl.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        before = dict(mpl.rcParams.copy().find_all("^(?!backend$)"))
        write_report(desim.load(fresh), tmp_path / "again", cores=2)
        assert dict(mpl.rcParams.find_all("^(?!backend$)")) == before
    names = [p.relative_to(tmp_path / "again") for p in (tmp_path / "again").rglob("*.*")]
    assert {"report.html", "schedule.png", "schedule.pdf", "map.pdf"} <= {n.name for n in names}
    for name in names:
        assert (tmp_path / "again" / name).read_bytes() == (fresh / name).read_bytes(), name


def test_a_task_that_fails_on_another_core_raises_here(tmp_path):
    with pytest.raises(FileNotFoundError):
        share_out([(tmp_path / "a").touch, (tmp_path / "missing" / "b").touch], cores=2)
    assert (tmp_path / "a").exists()


def test_figures_are_one_column_wide_with_all_text_legible_and_whole():
    result = desim.run("disaster_network", {"deadline_s": 4000}, runs=1)
    figures = case_figures(result, {}) | run_figures(Scene(result, {}))
    assert {"energy", "schedule", "choices", "backhaul", "map", "passes"} <= set(figures)
    with paper_style():
        for name, draw in figures.items():
            figure = FigureCanvasAgg(draw()).figure
            figure.place_key()
            figure.draw_without_rendering()
            assert figure.get_figwidth() == 3.5
            assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 7, name
            drawn = figure.get_tightbbox().padded(-0.02)
            assert all(figure.bbox_inches.contains(*corner) for corner in drawn.corners()), name


def test_each_colour_of_a_long_schedule_has_its_share_of_the_time(mission):
    ax = mission.plot_schedule(policy="patrol", ax=new_axes())
    boxes = ax.collections[0]
    areas = {}
    for path, colour in zip(boxes.get_paths(), boxes.get_facecolor(), strict=True):
        areas[to_hex(colour)] = areas.get(to_hex(colour), 0) + np.ptp(path.vertices, axis=0).prod()
    rows = mission.trace("patrol").schedule()
    seconds = (rows["end_s"] - rows["start_s"]).groupby(rows["activity"]).sum()
    colours = activity_colours([])
    drawn = areas[colours["fly"]] / areas[colours["hover"]]
    assert drawn == pytest.approx(seconds["fly"] / seconds["hover"])
    assert not boxes.get_linewidth().any()


def test_many_brief_outages_are_a_shade_as_strong_as_their_share():
    def build(settings):
        world = desim.World([desim.Node("relay")], duration_s=4000)
        world.every(10, world["relay"].fail, 2)
        return world

    ax = desim.run(desim.Scenario(desim.Settings, build), runs=1).plot_schedule(ax=new_axes())
    shade = ax.collections[1]
    assert not shade.get_hatch()
    assert shade.get_facecolor()[:, 3].mean() == pytest.approx(0.2, abs=0.005)


def test_a_map_that_numbers_its_sites_has_their_key(tmp_path):
    names = [f"Community centre {n}" for n in range(20)] + ["\U0010fffd"]
    rows = [f"{name},{37 + n / 1000},137,40" for n, name in enumerate(names)]
    (tmp_path / "sites.csv").write_text("\n".join(["name,lat,lon,people", *rows]), "utf-8")
    settings = {"sites": tmp_path / "sites.csv", "deadline_s": 600}
    result = desim.run("field_mission", settings, policies="patrol", runs=1)
    with paper_style():
        figure = FigureCanvasAgg(run_figures(Scene(result, {}))["map"]()).figure
        figure.place_key()
        texts = drawn_texts(figure.axes[0])
    assert "20" in texts
    for entry in ("1 Community centre 0", "20 Community centre 19", NUMBERS_NOTE):
        assert entry in "  ".join(texts)


def test_results_load_without_matplotlib():
    code = "import sys, desim.report.result; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_curve_ends_at_its_policys_mean_and_has_its_colour(mission):
    ax = new_axes()
    assert mission.plot_curve(ax=ax) is ax
    assert ax.get_ylabel() == "Requests served"
    for line, policy in zip(ax.lines, mission.policies, strict=True):
        assert line.get_ydata()[-1] == pytest.approx(mission.estimate("served", policy).mean)
        assert line.get_color() == policy_look(policy).colour


def test_the_charge_falls_by_the_energy_of_the_run(mission):
    ax = mission.plot_energy(policy="random", ax=new_axes())
    charge_j = ax.lines[0].get_ydata()
    assert charge_j[0] - charge_j[-1] == pytest.approx(mission.values("energy_j", "random")[0])


def test_mean_power_loses_no_joule(mission):
    trace = mission.trace("random")
    edges_s, rows = np.linspace(0, trace.end_s, 8), trace.schedule()
    watts = mean_power_w(trace.energy("uav"), "transmit_w", edges_s)
    assert watts @ np.diff(edges_s) == pytest.approx(
        rows["energy_j"][rows["activity"] == "transmit"].sum()
    )


def test_no_bar_of_a_schedule_hides_another(mission):
    crowd = desim.run("leo_access", {"slots": 900}, policies="ucb", runs=1)
    for result in (mission, crowd):
        _, rows = Scene(result, {}).gantt
        assert len(rows) == len(result.trace().schedule())
        for _, level in rows.sort_values(["start_s", "end_s"]).groupby(["lane", "level"]):
            assert (level["start_s"].to_numpy()[1:] >= level["end_s"].to_numpy()[:-1] - 1e-6).all()


def test_the_sky_shows_each_pass_of_the_table_with_its_peak():
    result = desim.run("leo_access", {"slots": 1800}, policies="ucb", runs=1)
    scene = Scene(result, {})
    drawn = {
        (name, round(track.time_s[0])): sky_arc(track).elevation_deg.max()
        for name, track in scene.passes
    }
    listed = {(p.satellite, round(p.rise_s)): p.peak_deg for p in result.passes.itertuples()}
    assert not scene.has_map
    assert drawn == pytest.approx(listed, abs=2)
    assert "pass" in drawn_texts(result.plot_map(ax=new_axes()))


def test_a_sweep_shows_each_cases_mean_in_order_of_the_setting():
    vary = {"battery_j": [30_000, 5_000, 20_000], "demand": ["instant", "waiting"]}
    result = desim.run("survivor_mission", vary=vary, policies="random", runs=2, trace=[])
    (line,) = result.plot_sweep("visits", new_axes()).lines
    means = [
        result.estimate("visits", "random", battery_j=battery_j, demand=demand).mean
        for demand in vary["demand"]
        for battery_j in sorted(vary["battery_j"])
    ]
    assert [y for y in line.get_ydata() if not np.isnan(y)] == pytest.approx(means)
    (line,) = result.plot_sweep("expired", new_axes()).lines  # only waiting demand has it
    assert np.isfinite(line.get_ydata()).sum() == 3
    with pytest.raises(InputError, match="say which case"):
        result.plot_curve(ax=new_axes())


def test_coverage_is_mapped_where_each_user_was():
    times_s = np.array([0.0, 3.0])
    zeros = np.zeros(2)
    tracks = {"walker": TracedPath(times_s, np.array([0.0, 3000]), zeros, zeros, zeros)}
    tracks["sitter"] = TracedPath(times_s, zeros, zeros, zeros, zeros)
    slots = pd.DataFrame(
        {
            "node": ["walker"] * 4 + ["sitter"],
            "start_s": [0, 1, 2, 3, 0],
            "end_s": [1, 2, 3, 4, 1],
            "covered": [1, 0, 0, 1, 0],
        }
    )
    cell_m, cells = map_coverage(slots, tracks)
    assert cells["x_m"].to_numpy() == pytest.approx([0, 1000, 2000, 3000], abs=cell_m / 2)
    assert cells["share"].tolist() == [0.5, 0, 0, 1]
    assert uncovered_spells(slots).to_numpy().tolist() == [["sitter", 0, 1], ["walker", 1, 3]]


def test_a_wrong_name_gets_the_nearest(mission):
    with pytest.raises(InputError, match="did you mean 'served'"):
        mission.plot_curve("serve", new_axes())
    with pytest.raises(InputError, match="did you mean 'uav'"):
        mission.plot_energy("uva", ax=new_axes())
    with pytest.raises(InputError, match="no setting was varied"):
        mission.plot_sweep(ax=new_axes())


@pytest.mark.parametrize(
    ("scenario", "settings", "trace", "expected"),
    [
        ("outage", {"slots": 1}, [0], {"energy", "schedule", "choices", "map"}),
        ("survivor_mission", {"battery_j": 100}, [0], {"energy", "schedule", "map"}),
        ("survivor_mission", {"battery_j": 5000}, [], set()),
    ],
)
def test_a_result_with_next_to_nothing_in_it_still_has_its_figures(
    scenario, settings, trace, expected
):
    result = desim.run(scenario, settings, policies="ucb", runs=1, trace=trace)
    figures = case_figures(result, {}) | (run_figures(Scene(result, {})) if trace else {})
    assert {name for name in figures if not name.startswith("curve_")} == expected
    for draw in figures.values():
        figure = draw()
        figure.set_layout_engine("none")
        figure.draw_without_rendering()


def test_awkward_names_stay_text():
    class Own(desim.Node):
        def run(self):
            yield from self.spend(self.name, 10, 1)

    def build(settings):
        network = node_selection.build(settings)
        for n, name in enumerate(AWKWARD):
            place, channel = desim.Fixed(200 * n, 600), network["bs1"].channel
            network.add(Own(name, mobility=place, channel=channel, battery=desim.Battery(99)))
            network.add_policies({name: desim.selection_policies()["ucb"]})
        return network

    scenario = desim.Scenario(node_selection.Settings, build)
    result = desim.run(scenario, {"slots": 20}, policies=AWKWARD, runs=1)
    for plot in (result.plot_curve, result.plot_schedule, result.plot_choices, result.plot_map):
        assert set(AWKWARD) <= set(drawn_texts(plot(ax=new_axes())))
    texts = drawn_texts(result.plot_energy("$x^$", "$x^$", ax=new_axes()))
    assert "$x^$ 10 J (100.0 %)" in texts


def test_a_name_is_spelt_in_an_installed_font_or_gives_way_to_its_stand_in():
    names, properties = lettered(["Ωμέγα", "\U0010fffd", "山王小学校"], ["a", "b", "c"])
    assert names[:2] == ["Ωμέγα", "b"]
    assert names[2] == ("山王小学校" if "fontfamily" in properties else "c")
    ax = new_axes()
    ax.set_yticks(range(3), names, **properties)
    drawn_texts(ax)  # a missing glyph would warn


@pytest.mark.parametrize(
    "family",
    [
        "epsilon_greedy ucb thompson dvs dvs_std sliding_ucb kl_ucb tracker geo oracle best_fixed",
        "ucb bucb1 bucb2 omega_ucb budgeted_thompson planner patrol",
    ],
)
def test_policies_that_meet_differ_in_colour_and_in_marker(family):
    looks = [policy_look(name) for name in [*family.split(), "random", "a user's own"]]
    assert (
        len({look.colour for look in looks}) == len({look.marker for look in looks}) == len(looks)
    )


def test_no_two_activities_share_a_colour():
    colours = activity_colours([*(f"own {n}" for n in range(200)), "fly", "orbit"])
    assert len(set(colours.values())) == len(colours) > 200


def test_labels_carry_units_and_numbers_are_short():
    assert label("mean_wait_s") == "Mean wait (s)"
    assert label("wind_m_s") == "Wind (m/s)"
    assert label("clusters") == "Clusters"
    values = [12345.6, -0.00123456, 12.0, np.nan]
    assert [number(value) for value in values] == ["12,346", "−0.001235", "12", "–"]
