"""Holds the page to the CSV files, and its commands to the page."""

import math
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import choose, cursor_s, picture, seek, settle, where
from conftest import ROOT
from playwright.sync_api import expect

import desim
from desim.experiments.catalogue import built_in
from desim.report.figures.gallery import case_figures, run_figures
from desim.report.scene.scene import Scene
from desim.report.style import ALERT, INK
from desim.report.words import label

pytest_plugins = ["browser"]

GOLD = "#e69f00"  # of what is picked out on the map
SMALL = {  # each scenario's settings and policies
    "node_selection": ({"slots": 40}, ["ucb", "dvs"]),
    "outage": ({"slots": 40}, ["ucb", "random"]),
    "leo_access": ({"slots": 40}, ["ucb"]),
    "measured_links": ({"slots": 40}, ["ucb", "random"]),
    "uav_cells": ({"slots": 20, "users": 30}, ["strongest", "a3"]),
    "survivor_mission": ({"battery_j": 9000}, ["ucb", "patrol"]),
    "field_mission": ({"deadline_s": 5400}, ["patrol"]),
    "disaster_network": ({"deadline_s": 2400, "aftershock_s": 600}, ["patrol"]),
    "store_and_forward": ({"duration_s": 3600}, ["direct", "epidemic"]),
    "towers_down": ({"duration_h": 7}, None),
}
UNITS_S = {"h": 3600, "min": 60, "s": 1}
CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Gives a small run of a scenario, as it is read back from its folder."""
    folder = tmp_path_factory.mktemp("small")

    def small(name):
        if not (folder / name).exists():
            settings, policies = SMALL[name]
            desim.run(name, settings, policies=policies, runs=2, out=folder / name, report=False)
        return desim.load(folder / name)

    return small


def csv(result, name, **equal):
    rows = pd.read_csv(result.folder / f"{name}.csv")
    for column, value in equal.items():
        rows = rows[rows[column] == value]
    return rows


def numbers(text):
    return re.findall(r"(?<![\w.])−?\d[\d,]*(?:\.\d+)?", text)


def agrees(text, value):
    """Whether the first number of a text is the value, rounded to the digits that are shown."""
    if math.isnan(value):
        return text == "–"
    shown = numbers(text)[0].replace(",", "").replace("−", "-")
    half_digit = 0.5 * 10.0 ** -len(shown.partition(".")[2])
    return abs(float(shown) - value) <= half_digit + 2e-5 * abs(value)


def seconds(text):
    return sum(float(n) * UNITS_S[unit] for n, unit in re.findall(r"([\d.]+) (h|min|s)", text))


def table(tab, selector):
    """A table's rows by their name, each with its cells by their heading."""
    headings, *rows = tab.eval_on_selector_all(f"{selector} tr", CELLS)
    return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}


def readout(tab):
    return tab.inner_text("#readout").split(" · ")


def series_key(tab, title):
    entries = tab.locator(".series", has_text=title).first.locator(".legend > span")
    return dict(text.rsplit(": ", 1) for text in entries.all_inner_texts() if ": " in text)


def check_the_summary(tab, result, **case):
    summary = csv(result, "summary", **case).set_index(["policy", "metric"])
    shown = table(tab, "#answer [data-case]:not([hidden]) details")
    assert len(shown) == summary.index.levshape[1]
    for (policy, metric), row in summary.iterrows():
        cell = shown[label(metric) + "\xa0↓" * result.lower_is_better(metric)][policy]
        mean, _, margin = cell.partition(" ± ")
        assert agrees(mean, row["mean"]), (metric, cell)
        assert agrees(margin or "0", np.nan_to_num(row["ci_high"] - row["mean"])), (metric, cell)
    if not tab.locator("#briefing").count():
        verdict = tab.inner_text("#answer .verdict:visible")
        best = summary.loc[result.ranking(**case)[0], result.headline]
        assert agrees(numbers(verdict)[-1], best["mean"]), verdict


def check_the_curves(tab, result, **case):
    """Reads each curve at several steps, by pointer and by keyboard."""
    step = result.manifest["step"]
    for canvas in tab.locator("#curves canvas").all():
        tips = []
        for key in ("End", "PageUp"):
            canvas.press(key)
            tips.append(readout(tab))
        canvas.hover()
        tips.append(tab.locator("#tooltip > div").all_inner_texts())
        for at, title, *lines in tips:
            curves = csv(result, "curves", **case)
            noun = re.sub(r"^mean | so far| \(.*", "", title.lower())
            unit = re.sub(r"^[kM]J$", "J", title.partition("(")[2][:-1])
            size = {"(kJ)": 1e3, "(MJ)": 1e6}.get(title[-4:], 1)
            is_it = curves["metric"].map(
                label
            ).str.lower() == f"{noun} ({unit.lower()})".removesuffix(" ()")
            means = []
            for line in lines:
                policy, _, words = line.partition(": ")
                own = numbers(words)[-1] if "at " in words else numbers(at)[0]
                rows = curves[is_it & (curves["policy"] == policy)].set_index(step)
                means.append(rows["mean"][int(own.replace(",", ""))])
                assert agrees(words, means[-1] / size), (at, title, line)
            is_lower_better = result.lower_is_better(curves["metric"][is_it].iloc[0])
            assert means == pytest.approx(sorted(means, reverse=not is_lower_better), rel=1e-5)


def test_every_scenario_is_held_to_its_files():
    assert set(SMALL) == set(built_in())


@pytest.mark.parametrize("name", SMALL)
def test_a_scenarios_numbers_are_those_of_its_files(show, small, name):
    result = small(name)
    tab = show(result)
    check_the_summary(tab, result)
    check_the_curves(tab, result)

    schedule = csv(result, "schedule", policy=result.ranking()[0])
    if tab.is_visible("#node"):
        own = schedule[schedule["node"] == tab.input_value("#node")]
        used_j = own.groupby("activity")["energy_j"].sum()
        for entry in tab.locator("#joules > span", has_text="%").all_inner_texts():
            activity, amount, unit = entry.split()[:3]
            assert agrees(amount, used_j[activity] / {"J": 1, "kJ": 1e3, "MJ": 1e6}[unit])

    tab.press("#gantt", "End")
    node, activity = readout(tab)[0].split(": ")
    rows = schedule[(schedule["node"] == node) & (schedule["activity"] == activity)]
    assert np.isclose(rows["start_s"], cursor_s(tab), atol=1e-3).any()


def test_a_sweeps_numbers_and_command_follow_the_case(show, cli):
    options = "--vary battery_j=9000,20000 --policy ucb,patrol --runs 2 --jobs 1 --no-report"
    cli(f"run survivor_mission {options} --out all")
    result = desim.load("all")
    tab = show(result)
    choose(tab, "#case", "battery_j=20000")
    check_the_summary(tab, result, battery_j=20_000)
    check_the_curves(tab, result, battery_j=20_000)
    expect(tab.locator(".settings:visible").first).to_have_text("battery_j20000")

    one_case, whole = tab.locator("#settings pre:visible").all_inner_texts()
    for command, out in (one_case, "one"), (whole, "again"):
        assert cli(f"{command.removeprefix('desim')} --jobs 1 --no-report --out {out}")[0] == 0
    assert Path("again/runs.csv").read_text() == Path("all/runs.csv").read_text()
    assert list(desim.load("one").runs["served"]) == list(
        csv(result, "runs", battery_j=20_000)["served"]
    )


def test_a_long_curve_is_read_at_the_step_that_the_tooltip_names(show, tmp_path):
    options = {"policies": ["random", "patrol"], "runs": 2, "trace": [], "report": False}
    desim.run("survivor_mission", {"battery_j": 200_000}, out=tmp_path / "out", **options)
    result = desim.load(tmp_path / "out")
    assert result.curves.groupby("policy")["visit"].max().min() > 300
    check_the_curves(show(result), result)


def test_all_users_are_counted_and_any_can_be_picked(show, small):
    result = small("uav_cells")
    tab = show(result)
    policy = result.ranking()[0]
    links = csv(result, "choices", policy=policy, agent="link")
    shares = links["choice"].value_counts(normalize=True)
    key = tab.locator("#decisions .panel", has_text="Which link").inner_text()
    for link, percent in re.findall(r"(uav\d): (\d+) %", key):
        assert agrees(percent, 100 * shares[link])
    assert "all 30" in key
    covered = links.groupby("time_s")["covered"].mean()
    seek(tab, covered.index[7] + 0.1)
    assert agrees(series_key(tab, "Users covered (%)")["all users"], 100 * covered.iloc[7])
    expect(tab.locator("#curves [aria-label*=regret]")).to_have_count(0)  # no policy here learns

    users = csv(result, "users", policy=policy, run=0).sort_values("coverage", kind="stable")
    expect(tab.locator("#worst-users button")).to_have_text(list(users["user"][:3]))
    shown = table(tab, "#nodes")
    assert all(
        agrees(shown[u.user]["Throughput (bit/s/Hz)"], u.throughput_bps_hz)
        for u in users.itertuples()
    )

    best = users["user"].iloc[-1]  # it has no lane until it is picked
    expect(tab.locator("#now")).not_to_contain_text(best)
    tab.locator(f"#nodes [data-pick={best}] button").press("Enter")
    link = result.trace().state(best, cursor_s(tab)).place
    expect(tab.locator("#now li", has_text=best)).to_contain_text(f"transmit → {link}")
    assert where(picture(tab, "#map"), GOLD).any()
    tab.press("#gantt", "Home")
    assert readout(tab)[0].startswith(f"{best}: ")


def test_measured_links_are_in_megabits(show, small):
    result = small("measured_links")
    tab = show(result)
    seek(tab, 17.5)
    offered = csv(result, "offered", time_s=17).set_index("link")["rate_mbps"]
    for link, rate_mbps in offered.items():
        assert agrees(series_key(tab, label(f"{link} offered_mbps"))[link], rate_mbps)
    tab.press(".choices", "ArrowLeft")
    chose, _, *facts = readout(tab)
    facts = dict(fact.split(": ") for fact in facts)
    rate_mbps = offered[chose.split()[-1]]
    assert agrees(facts["Rate (Mbit/s)"], rate_mbps)
    assert agrees(facts["Regret in this slot (Mbit/s)"], offered.max() - rate_mbps)


def test_messages_are_counted_and_any_can_be_followed(show, small):
    result = small("store_and_forward")
    tab = show(result)
    messages = csv(result, "messages", policy="epidemic").set_index("message")
    for fate, count in messages["fate"].value_counts().items():
        expect(tab.locator("#fates")).to_contain_text(f"{count} {fate}")
    seek(tab, 3000)
    key = series_key(tab, "Messages so far")
    assert agrees(key["created"], (messages["created_s"] <= 3000).sum())
    assert agrees(key["delivered"], (messages["delivered_s"] <= 3000).sum())
    buffers = (
        csv(result, "series", policy="epidemic")
        .query("time_s <= 3000")
        .groupby("node")["value"]
        .last()
    )
    assert all(agrees(mbit, buffers[node]) for node, mbit in series_key(tab, "Buffer").items())

    latencies_s = (messages["delivered_s"] - messages["created_s"]).dropna()
    tab.press("#latency canvas", "End")
    (line,) = (line for line in readout(tab) if line.startswith("epidemic"))
    assert agrees(line, 100 * len(latencies_s) / len(messages))

    slowest = latencies_s.idxmax()
    tab.fill("#message-search", "delivered")
    tab.locator("#messages tbody button").first.click()
    way = csv(result, "hops", policy="epidemic", message=slowest)["receiver"]
    expect(tab.locator("#picked")).to_contain_text(f"Message {slowest} ")
    assert re.findall(r"→ (.+?) at", tab.inner_text("#picked")) == list(way)
    assert where(picture(tab, "#map"), GOLD).sum() > 300


@pytest.mark.parametrize("age", ["today", "format 2"])
def test_the_backhaul_is_split_at_the_failure(show, small, age):
    folder = ROOT / "tests" / "data" / "format2" / "disaster_network"
    result = small("disaster_network") if age == "today" else desim.load(folder)
    carried = csv(result, "backhaul").set_index("time_s")["carried_mbit"]
    is_before = carried.index <= csv(result, "events", action="fail")["time_s"].min()
    _, before, after = table(show(result), "#backhaul")["All"].values()
    assert carried[is_before].sum() > 0 < carried[~is_before].sum()
    assert agrees(before, carried[is_before].sum())
    assert agrees(after, carried[~is_before].sum())


def test_towers_down_shows_service_at_each_stage_and_each_sites_profile(show, small):
    result = small("towers_down")
    tab = show(result)
    service = csv(result, "service").set_index("place")
    left_out = tab.locator("#briefing [data-site]").all_inner_texts()
    assert sorted(left_out) == sorted(service.index[~service["covered_at_end"]])
    assert left_out
    crosses = []
    for stage in ("before", "after"):
        tab.select_option("#briefing .stage", stage)
        crosses.append(where(picture(tab, "#briefing-map"), ALERT).sum())
    assert service["covered_after"].sum() < service["covered_before"].sum() - 2
    assert crosses[1] > 2 * crosses[0]
    seek(tab, 4 * 3600)
    served = csv(result, "series").query("time_s <= 4 * 3600")["value"].iloc[-1]
    assert agrees(series_key(tab, "People served")["phones"], served)

    tab.click(f"#briefing [data-site='{left_out[0]}']")
    tab.press("#profile canvas", "End")
    end = csv(result, "profiles", place=left_out[0]).iloc[-1]
    at, _, ray, ground = readout(tab)
    assert end["cell"] in at
    assert agrees(ray, end["ray_m"])
    assert agrees(ground, end["ground_m"])


@pytest.mark.parametrize("name", ["field_mission", "disaster_network", "towers_down"])
def test_a_briefing_is_plain_fits_a_phone_and_prints_on_two_pages(show, small, name):
    result = small(name)
    tab = show(result, width=390, height=844)
    expect(tab.locator(".verdict")).to_be_in_viewport(ratio=1)
    assert result.manifest["answers"][0].startswith(tab.inner_text(".verdict"))
    assert not re.search(
        r"--|\w_\w|±|\d:\d\d:\d\d", tab.inner_text("header") + tab.inner_text(".verdict-block")
    )
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) <= 2


def test_a_days_sites_and_sorties_are_those_of_its_files(show, small):
    result = small("field_mission")
    tab = show(result)
    shown = table(tab, "#sites")
    for site in csv(result, "service").itertuples():
        (cells,) = (cells for name, cells in shown.items() if name.startswith(site.place))
        assert agrees(cells["Served"], site.served)
        if site.visited_share:
            assert seconds(cells["Mean wait"]) == pytest.approx(site.mean_wait_all_s + 30, abs=31)
        else:
            assert cells["Mean wait"] == "–"
    assert (csv(result, "service")["visited_share"] == 0).any()

    sortie = csv(result, "sorties").iloc[1]
    cells = table(tab, "#sorties")["uav #2"]
    hours, minutes = divmod(int(sortie["takeoff_s"] // 60), 60)
    assert cells["Take-off"] == f"{8 + hours:02}:{minutes:02}"
    least = f"{math.floor(sortie['least_clearance_m'])} m"
    clearances_m = csv(result, "sorties")["least_clearance_m"]
    assert (clearances_m % 1 > 0.5).any()  # so that rounding to the nearest would show
    shown_m = [row["Least clearance"] for row in table(tab, "#sorties").values()]
    assert shown_m == [f"{math.floor(metres)} m" for metres in clearances_m]
    with tab.expect_download() as download:
        tab.click("#sorties a[href$='.plan'] >> nth=1")
    (plan,) = result.folder.rglob(download.value.suggested_filename)
    assert download.value.path().read_bytes() == plan.read_bytes()

    ink = where(picture(tab, "#map"), INK).sum()
    tab.click("text=uav #2")
    expect(tab.locator("#map-key")).to_contain_text(f"least clearance {least}")
    stops = len(set(sortie["route"].split(" → "))) - 1
    assert where(picture(tab, "#map"), INK).sum() > ink + 120 * stops  # a numbered disc on each
    expect(tab.locator("#picked")).to_contain_text(
        f"stops 1 {sortie['route'].split(' → ')[1].removesuffix(' ×2')}"
    )


def test_a_search_ignores_width_and_accents_and_says_when_nothing_matches(show, tmp_path):
    names = [unicodedata.normalize("NFD", "École"), "Ｈａｌｌ １", "Far"]
    rows = [f"{name},{37 + n**6 / 100},137,10" for n, name in enumerate(names)]
    (tmp_path / "sites.csv").write_text("\n".join(["name,lat,lon,people", *rows]), "utf-8")
    settings = {"sites": tmp_path / "sites.csv", "deadline_s": 900, "elevation": "flat"}
    tab = show(desim.run("field_mission", settings, policies="patrol", runs=1))
    for typed in ("ecole", "ÉCOLE", "hall 1", "ｆａｒ"):
        tab.fill("#site-search", typed)
        expect(tab.locator("#sites tbody tr")).to_have_count(1)
    expect(tab.locator("#sites tbody")).to_contain_text("out of range. A base nearer to it")
    tab.fill("#site-search", "nowhere")
    expect(tab.locator("#site-found")).to_contain_text("No site matches")


def test_the_clock_takes_a_moment_of_the_run_or_says_so(show, small):
    tab = show(small("store_and_forward"))  # of one hour
    for typed, time_s in ("20:00", 1200), ("0:30", 1800), ("90", 90), ("1:30:00", 90):
        tab.fill("#clock", typed)
        tab.press("#clock", "Enter")
        assert cursor_s(tab) == time_s
    expect(tab.locator("#clock:invalid")).to_be_visible()


def test_the_focus_follows_a_jump_and_stays_in_view_and_nothing_shifts(show, small):
    tab = show(small("outage"))
    tab.press("a[href='#replay']", "Enter")
    settle(tab)
    tab.keyboard.press("Tab")
    expect(tab.locator("#play")).to_be_focused()

    tab.focus("#gantt")
    height = tab.evaluate("document.body.scrollHeight")
    tab.keyboard.press("ArrowRight")
    assert tab.evaluate("document.body.scrollHeight") == height

    is_uncovered = """() => {
        const { left, top, width } = document.activeElement.getBoundingClientRect();
        const onTop = document.elementFromPoint(left + width / 2, top + 4);
        return document.activeElement.contains(onTop);
    }"""
    tab.focus("#curves canvas")
    for _ in range(8):
        tab.keyboard.press("Shift+Tab")
        assert tab.evaluate(is_uncovered)


def test_a_pointer_reads_an_activity_that_takes_no_time_and_a_series_of_ones_own(show):
    class Own(desim.Node):
        def run(self):
            self.record("depth_m", 3)
            yield from self.spend("fly", 50, 1)
            yield from self.spend("turn", 0)
            self.record("depth_m", 5)
            yield from self.spend("fly", 50, 1)

    world = lambda _: desim.World([Own("own")], duration_s=100)  # noqa: E731
    result = desim.run(desim.Scenario(desim.Settings, world), runs=1)
    tab = show(result)
    tab.hover(
        "#gantt", position={"x": tab.locator("#gantt").bounding_box()["width"] / 2 + 61, "y": 13}
    )
    expect(tab.locator("#tooltip")).to_contain_text("own: turn")
    seek(tab, 49)
    assert series_key(tab, "Depth (m)") == {"own": "3"}
    (line,) = result.plot_series(
        "depth_m", ax=run_figures(Scene(result, {}))["schedule"]().add_subplot()
    ).lines
    assert line.get_xydata().tolist() == [[0, 3], [50, 3], [50, 5], [100, 5]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("store_and_forward", {"messages_latency_s", "series_buffer_mbit", "message"}),
        ("towers_down", {"map_before", "map_after", "map", "series_people_served", "profile"}),
    ],
)
def test_messages_and_coverage_have_figures_for_a_paper(small, name, expected):
    figures = case_figures(small(name), {}) | run_figures(Scene(small(name), {}))
    assert all(figures[one]().key for one in expected)


def test_a_series_that_is_thinned_keeps_each_nodes_peak(show, small, monkeypatch):
    monkeypatch.setattr("desim.report.page.replay.MOST_CROWD_ROWS", 300)
    result = small("store_and_forward")
    tab = show(result)
    expect(tab.locator("#left-out")).to_contain_text("Buffer (Mbit) keeps its peaks")
    peaks = csv(result, "series", policy="epidemic").groupby("node")["value"].max()
    shown = table(tab, "#nodes")
    for node in peaks.index.intersection(list(shown)):
        assert agrees(shown[node]["Buffer (Mbit), at its peak"], peaks[node])
