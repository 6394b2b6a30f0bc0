"""The report in a real browser. These tests assert what a reader sees."""

import math
import re
from urllib.parse import unquote

import numpy as np
import pytest
from browser import (
    choose,
    cursor_s,
    middle_of,
    picture,
    pixels,
    scroll_to,
    scrolled_from,
    seek,
    settle,
    top_of,
    touch,
    where,
)
from conftest import ROOT
from playwright.sync_api import expect

import desim
from desim.report.page import builder, replay
from desim.report.style import ALERT, COVERAGE_TINTS, RELIEF_TINTS, activity_colours
from desim.report.words import clock, duration
from desim.scenarios import node_selection

pytest_plugins = ["browser"]

AWKWARD = ["<b>x</b>", "$x^$", "_x", "</script>", "=1+1", "<img src=x>", "山王小学校"]
COLOURS = activity_colours([])
GOLD = "#e69f00"  # of what is picked out on the map


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """Two drones and two policies at sites with awkward names, one of them out of range."""
    folder = tmp_path_factory.mktemp("field")
    rows = [
        f"{name},{37 + n / 100},{137 + n % 3 / 100},{10 + 10 * n}" for n, name in enumerate(AWKWARD)
    ]
    sites = folder / "sites.csv"
    sites.write_text("\n".join(["name,lat,lon,people", *rows, "<i>far</i>,38,137,7"]), "utf-8")
    settings = {"sites": sites, "deadline_s": 7200, "uavs": 2, "elevation": "flat"}
    options = {"policies": ["patrol", "random"], "runs": 2, "report": False}
    return desim.run("field_mission", settings, out=folder / "out", **options)


@pytest.fixture(scope="module")
def patrol():
    return desim.run("survivor_mission", policies="patrol", runs=1)


@pytest.fixture(scope="module")
def outage():
    return desim.run("outage", policies=["ucb", "random"], runs=2, trace=[0, 1])


def test_the_schedule_zooms_from_ten_hours_to_one_turn(show, patrol):
    turns = patrol.trace().schedule().query("activity == 'turn' and start_s > 20_000")
    turn = turns[(turns["end_s"] - turns["start_s"]).round(6) == 2].iloc[0]
    tab = show(patrol)
    expect(tab.locator("#window")).to_have_text(f"{duration(patrol.trace().end_s)} in view")
    seek(tab, round(turn["start_s"] + 1, 1))
    for _ in range(12):
        tab.keyboard.press("+")  # about the cursor, which ends up in the middle
    gantt = tab.locator("#gantt")
    gantt.hover(position={"x": gantt.bounding_box()["width"] / 2 + 59, "y": 22})
    for words in ("uav: turn", turn["place"], "(2 s)", f"Uses {turn['energy_j']:.4g} J"):
        expect(tab.locator("#tooltip")).to_contain_text(words)
    expect(tab.locator("#now")).to_contain_text(f"turn → {turn['place']}")

    tab.press("#cursor", "ArrowRight")
    assert 0 < cursor_s(tab) - round(turn["start_s"] + 1, 1) < 0.2

    zoomed = tab.inner_text("#window")
    gantt.hover()
    before = tab.evaluate("scrollY")
    tab.mouse.wheel(0, -20)
    assert scrolled_from(tab, before) < before
    expect(tab.locator("#window")).to_have_text(zoomed)
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, 300)
    tab.keyboard.up("Control")
    expect(tab.locator("#window")).not_to_have_text(zoomed)
    gantt.dblclick()
    expect(tab.locator("#window")).to_contain_text(" h ")


def test_zoomed_out_each_colour_has_its_share_of_the_time(show, patrol):
    rows = patrol.trace().schedule()
    flying_s = (rows["end_s"] - rows["start_s"])[rows["activity"] == "fly"].sum()
    lane = picture(show(patrol), "#gantt")[12:37, 130:-10, :3]
    fly, hover = (np.array(list(bytes.fromhex(COLOURS[name][1:]))) for name in ("fly", "hover"))
    # The mean green of the lane lies between those of its two main colours.
    share = (hover[1] - lane[..., 1].mean()) / (hover[1] - fly[1])
    assert share == pytest.approx(flying_s / patrol.trace().end_s, abs=0.03)


def test_the_keyboard_steps_through_the_activities_and_reads_them(show, field):
    tab = show(field)
    readout = tab.locator("#readout")
    rows = field.trace().schedule("uav1").sort_values("start_s", kind="stable")
    tab.focus("#gantt")
    for row in rows[:5].itertuples():
        tab.keyboard.press("ArrowRight")
        expect(readout).to_contain_text(f"uav1: {row.activity}")
        expect(readout).to_contain_text(f"({duration(row.end_s - row.start_s)})")
        assert cursor_s(tab) == pytest.approx(row.start_s, abs=1e-3)
    expect(readout).to_be_in_viewport()
    tab.keyboard.press("Home")
    expect(readout).to_contain_text(f"Uses {rows['energy_j'].iloc[0] / 1000:.4g} kJ")
    tab.keyboard.press("ArrowDown")
    expect(readout).to_contain_text("uav2: ")

    tab.fill("#clock", "09:02:03")
    tab.keyboard.press("Enter")
    assert cursor_s(tab) == 3723
    tab.fill("#clock", "noon")
    tab.keyboard.press("Enter")
    assert cursor_s(tab) == 3723
    expect(tab.locator("#clock:invalid")).to_be_visible()


def test_one_cursor_drives_the_map_and_the_charts(show, outage):
    tab = show(outage)
    expect(tab.locator(".verdict")).to_contain_text(outage.ranking()[0])
    canvases = ["#map", "#charge", "#power", "#gantt", ".choices"]
    before = [pixels(tab, canvas) for canvas in canvases]
    seek(tab, 350.5)
    assert all(pixels(tab, c) != old for c, old in zip(canvases, before, strict=True))

    choose(tab, "#policy", "random")
    choose(tab, "#run", "1")
    trace = outage.trace("random", 1)
    now = tab.locator("#now")
    share = trace.state("uav3", 350.5).battery_j / trace.table("nodes")["capacity_j"].max()
    expect(now).to_contain_text(f"transmit → {trace.state('user', 350.5).place}")
    expect(now).to_contain_text(f"uav3{100 * share:.0f} %")
    expect(now).to_contain_text("bs1down · unavailable")

    tab.click("#gantt", position={"x": 130, "y": 20})
    assert cursor_s(tab) < 20
    seek(tab, 999)
    tab.click("#play")
    expect(tab.locator("#clock")).to_have_value("0:16:40")
    expect(tab.locator("#play")).to_have_text("Play")


def test_events_read_as_words_and_the_storm_lies_in_the_satellites_lane(show, outage):
    tab = show(outage)
    expect(tab.locator("#activities")).to_contain_text("0:06:40 storm starts")
    gantt = picture(tab, "#gantt")
    y, x = np.nonzero(where(gantt, COLOURS["storm"]) & (gantt[..., 3] == 255))
    seconds = 1000 * (np.percentile(x, [0.5, 99.5]) - 124) / (gantt.shape[1] - 130)
    assert seconds == pytest.approx([400, 700], abs=10)
    tab.hover("#gantt", position={"x": np.median(x), "y": np.median(y)})
    expect(tab.locator("#tooltip")).to_contain_text("satellite: storm")
    expect(tab.locator("#tooltip")).to_contain_text("loses 30 dB")


def test_the_table_sorts_all_sites_and_finds_one_on_the_map(show, field):
    tab = show(field)
    rows = tab.locator("#sites tbody tr")
    expect(rows).to_have_count(len(AWKWARD) + 1)
    served = field.service.query("policy == 'random'").set_index("place")["served"]
    heading = tab.locator("#sites thead button", has_text="random").nth(-2)
    heading.click()
    expect(rows.first).to_contain_text(served.idxmax())
    expect(rows.first.locator("td").nth(-3)).to_have_text(f"{served.max():.3g}")
    tab.keyboard.press("Enter")
    expect(rows.first.locator("td").nth(-3)).to_have_text("0")

    rows.filter(has_text="_x").click()
    expect(tab.locator("#map")).to_be_in_viewport(ratio=1)
    y, x = np.nonzero(where(picture(tab, "#map"), GOLD))
    tab.hover("#map", position={"x": (x.min() + x.max()) / 2, "y": (y.min() + y.max()) / 2})
    tip = tab.locator("#tooltip")
    expect(tip).to_contain_text("_xSite 3, with 30 people")
    distance_m = math.hypot(*field.places.set_index("place").loc["_x", ["x_m", "y_m"]])
    length, unit = re.search(r"([\d.]+) (k?m) from the base", tip.inner_text()).groups()
    assert float(length) * {"m": 1, "km": 1000}[unit] == pytest.approx(distance_m, abs=50)

    width = tab.locator("#map").bounding_box()["width"]
    tab.click("#map-large")
    assert tab.locator("#map").bounding_box()["width"] > 2 * width


def test_a_sortie_picks_out_its_route_its_drone_and_its_plans(show, field):
    tab = show(field)
    sortie = field.trace().table("sorties").query("node == 'uav2' and sortie == 2").iloc[0]
    row = tab.locator("#sorties tr:visible", has_text="uav2 #2")
    links = [unquote(link.get_attribute("href")) for link in row.locator("a").all()]
    assert links
    assert all("uav2-sortie02" in link and link in field.manifest["exports"] for link in links)

    assert not where(picture(tab, "#map"), GOLD).any()
    row.locator("button").click()
    expect(tab.locator("#node")).to_have_value("uav2")
    expect(tab.locator("#clock")).to_have_value("0" + clock(8 * 3600 + sortie["takeoff_s"]))
    expect(tab.locator("#map-key")).to_contain_text("sortie uav2 #2")
    for chart in ("#charge", "#height", "#map"):
        expect(tab.locator(chart)).to_be_in_viewport(ratio=1)
    tab.hover("#height")
    expect(tab.locator("#tooltip")).to_contain_text(re.compile(r"uav2 at .*\d m over the ground"))

    # The gold line spans what this sortie flew, so it has the shape of that part of the track.
    track = field.trace().table("tracks").query("node == 'uav2'")
    flown = track[track["time_s"].between(sortie["takeoff_s"], sortie["landing_s"])]
    y, x = np.nonzero(where(picture(tab, "#map"), GOLD))
    shape = np.ptp(flown["x_m"]) / np.ptp(flown["y_m"])
    assert np.ptp(x) / np.ptp(y) == pytest.approx(shape, abs=0.1)


def test_the_map_shows_the_hills_and_the_zone_and_each_sortie_has_the_pilots_sheet(show, tmp_path):
    options = {"policies": "patrol", "runs": 1, "report": False}
    result = desim.run("field_mission", {"deadline_s": 3600}, out=tmp_path / "out", **options)
    tab = show(result)
    ground_m = result.relief["ground_m"] + result.flying["elevation_m"][0]
    expect(tab.locator("#map-key")).to_contain_text(f"to {round(ground_m.max())} m above the sea")
    image = picture(tab, "#map")
    assert where(image, RELIEF_TINTS[0]).mean() > 0.2
    y, x = np.nonzero(where(image, ALERT))
    tab.hover("#map", position={"x": (x.min() + x.max()) / 2, "y": (y.min() + y.max()) / 2})
    expect(tab.locator("#tooltip")).to_have_text(f"No-fly zone: {result.zones['zone'][0]}")
    sheet = tab.get_attribute("text=The pilot's sheet", "href")
    assert (tmp_path / "out" / sheet).is_file()

    track = result.trace().table("tracks").query("node == 'uav'")
    top = track.loc[track["ground_m"].idxmax()]
    assert top["ground_m"] > 5
    seek(tab, round(top["time_s"] - 5, 1))
    tab.press("#height", "ArrowRight")
    height_m = np.interp(cursor_s(tab), track["time_s"], track["z_m"] - track["ground_m"])
    expect(tab.locator("#readout")).to_contain_text(f"{math.floor(height_m)} m over the ground")


def test_another_policy_keeps_the_place_and_so_do_reload_and_back(show, field):
    tab = show(field, width=920)
    first, second = field.ranking()
    seek(tab, 1234)
    tab.click("#zoom-in")
    tab.click("#map-in")
    scroll_to(tab, "#gantt")
    stage_y = top_of(tab, "#stage")
    selectors = tab.locator("#selectors").bounding_box()
    assert selectors["y"] == 0
    assert top_of(tab, "#transport") >= selectors["height"] - 0.5

    def view():
        return tab.inner_text("#window"), cursor_s(tab), pixels(tab, "#map")

    before = view()
    tab.focus("#policy")
    choose(tab, "#policy", second)
    assert top_of(tab, "#stage") == pytest.approx(stage_y, abs=1)
    after = view()
    assert after[:2] == before[:2]
    assert after[2] != before[2]

    tab.reload()
    settle(tab)
    expect(tab.locator("#replay .selected-policy")).to_have_text(second)
    assert view()[:2] == after[:2]
    assert top_of(tab, "#stage") == pytest.approx(stage_y, abs=1)
    zoomed_map = picture(tab, "#map")
    tab.click("#map-all")
    tab.click("#map-in")
    assert np.abs(picture(tab, "#map") - zoomed_map).mean() < 0.1
    tab.go_back()
    expect(tab.locator("#replay .selected-policy")).to_have_text(first)
    assert view()[:2] == before[:2]


def test_a_planners_questions_are_answered_on_a_phone(show, field):
    tab = show(field, width=390, height=844)
    best = field.ranking()[0]
    planning = tab.locator(".questions:visible")
    service = field.service[field.service["policy"] == best].set_index("place")
    waits_s = service["mean_wait_all_s"][service["visits"] > 0]
    expect(planning).to_contain_text(f"{waits_s.idxmax()} has the longest mean wait")
    expect(planning).to_contain_text(re.compile(r"1 site with 7 people:[^<]*range[^<]*<i>far</i>"))
    expect(planning).to_contain_text(f"{field.values('batteries', best).max():.0f} packs")
    for route in field.trace().table("sorties")["route"]:
        expect(tab.locator("#sorties")).to_contain_text(route)
    choose(tab, "#policy", "random")
    gaps_s = field.service.query("visits > 0").pivot(
        index="place", columns="policy", values="longest_gap_s"
    )
    longer = (gaps_s["random"] >= gaps_s["patrol"] + 1).sum()
    expect(planning).to_contain_text(f"{longer} of 8 sites go longer without a visit than with")
    assert tab.locator("img, bdi *").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") == 390

    seek(tab, 100)
    is_whole = "lines => lines.every(line => line.scrollWidth <= line.clientWidth)"
    assert tab.eval_on_selector_all("#now, #now li, #sorties .scroll, .standings", is_whole)
    whole_run = tab.inner_text("#window")
    x, y = middle_of(tab, "#gantt")
    expect(tab.locator("#policy")).to_be_in_viewport(ratio=1)
    touch(tab, *([(x - gap, y), (x + gap, y)] for gap in (20, 40, 80)))
    expect(tab.locator("#window")).not_to_have_text(whole_run)

    whole_map = pixels(tab, "#map")
    x, y = middle_of(tab, "#map")
    touch(tab, *([(x, y - gap), (x, y + gap)] for gap in (20, 40, 80)))
    zoomed_map = pixels(tab, "#map")
    assert zoomed_map != whole_map
    before = tab.evaluate("scrollY")
    touch(tab, *([(x, y - rise)] for rise in (0, 8, 30, 60, 90)))
    assert scrolled_from(tab, before) > before
    assert pixels(tab, "#map") == zoomed_map


def test_on_paper_the_map_keeps_its_shape_and_nothing_is_cut(show, field):
    tab = show(field)
    tab.click("#zoom-in")
    zoomed = tab.inner_text("#window")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 703, "height": 1000})  # A4 less its margins
    stretch = "all => all.map(c => c.clientWidth / c.clientHeight / (c.width / c.height))"
    assert tab.eval_on_selector_all("canvas:visible", stretch) == pytest.approx([1] * 8, abs=0.01)
    right = "all => Math.max(...all.map(cell => cell.getBoundingClientRect().right))"
    assert tab.eval_on_selector_all("th, td", right) <= 703
    assert cursor_s(tab) == pytest.approx(field.trace().end_s)
    assert tab.text_content("#window") != zoomed
    expect(tab.locator("#activities .swatch").first).to_have_css("print-color-adjust", "exact")

    tab.emulate_media(media="screen")
    tab.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(tab.locator("#window")).to_have_text(zoomed)
    assert cursor_s(tab) == 0


def test_awkward_names_of_nodes_activities_and_policies_stay_text(show):
    class Own(desim.Node):
        def run(self):
            yield from self.spend(self.name, math.inf, 1)

    def build(settings):
        network = node_selection.build(settings)
        for name in [*AWKWARD, "constructor", "steps"]:
            network.add(Own(name, channel=network["bs1"].channel))
            network.add_policies({name: desim.selection_policies()["ucb"]})
        return network

    scenario = desim.Scenario(node_selection.Settings, build)
    tab = show(desim.run(scenario, {"slots": 20}, policies=AWKWARD[-4:], runs=2))
    tab.hover("#curves canvas")
    for name in AWKWARD:
        expect(tab.locator("#now")).to_contain_text(name + name)
        expect(tab.locator("#activities")).to_contain_text(name)
    expect(tab.locator("#tooltip")).to_contain_text("<img src=x>")
    assert tab.locator("img, bdi *, b b").count() == 0


def test_a_world_of_ones_own_shows_its_metric_its_answer_and_each_agent(show):
    class Mule(desim.Node):
        def run(self):
            relay = self.agent(None, options=["relay10", "relay2"], name="relay")
            power = self.agent(desim.UCB(), options=[10, 0.5, 2], name="power level")
            while True:
                yield from relay.choose()
                watts = yield from power.choose()
                yield from self.spend("upload", 10, watts)
                relay.learn(1)
                power.learn(1)

    def build(settings):
        nodes = [Mule("mule"), desim.Node("relay2"), desim.Node("relay10")]
        world = desim.World(nodes, duration_s=100)
        world.add_policies({"a": desim.UCB(), "b": desim.UCB()})
        ages_s = {"a": 5.0, "b": 3.0}
        world.add_metric("age_s", lambda run: ages_s[run.policy], True, headline=True)
        world.answer = lambda result: ["One <mule> is enough."]
        world.at(20, world["relay2"].fail, label="a tree falls")
        return world

    tab = show(desim.run(desim.Scenario(desim.Settings, build), runs=2))
    expect(tab.locator("#answer > :first-child")).to_have_text("One <mule> is enough.")
    expect(tab.locator(".verdict")).to_have_text("b did best, with 3 s of age")
    expect(tab.locator("#activities")).to_contain_text("0:00:20 a tree falls")
    expect(tab.locator("#decisions h3")).to_have_text(
        ["Choices of relay", "Choices of power level"]
    )
    tab.locator(".choices").last.hover(position={"x": 126, "y": 15})
    expect(tab.locator("#tooltip")).to_contain_text("0.5")
    expect(tab.locator("#learning")).to_be_hidden()
    expect(tab.locator("#map")).to_be_hidden()


def test_users_have_their_distribution_and_their_coverage_on_the_map(show):
    settings = {"slots": 60, "users": 12, "uavs": 1}
    result = desim.run(
        "uav_cells", settings, vary={"coverage_db": [-30, 50]}, policies="ucb", runs=2
    )
    tab = show(result)
    chart = tab.locator("#spreads canvas").first
    chart.hover()
    value, percent = re.findall(r"\d+(?:\.\d+)?", tab.inner_text("#tooltip"))
    share = (result.table("users", coverage_db=-30)["throughput_bps_hz"] <= float(value)).mean()
    assert 0 < share < 1
    assert float(percent) == pytest.approx(100 * share, abs=100 / 24 + 0.1)  # the value is rounded

    def never_and_always():
        image = picture(tab, "#map")
        return [where(image, COVERAGE_TINTS[end]).sum() for end in (0, -1)]

    never, always = never_and_always()
    assert always > 10 * never
    choose(tab, "#case", "coverage_db=50")  # which no link reaches
    never, always = never_and_always()
    assert never > 10 * always
    expect(tab.locator("#map-key")).to_contain_text("covered never to always")


def test_satellites_fill_the_panel_when_the_user_is_alone(show):
    result = desim.run("leo_access", {"slots": 600}, policies="ucb", runs=1)
    tab = show(result)
    expect(tab.locator("#map")).to_be_hidden()
    expect(tab.locator("#passes tbody tr")).to_have_count(len(result.passes))
    rows = tab.locator("#passes tbody tr")
    cut_at_start = rows.filter(has_text="before the start")
    expect(cut_at_start).to_have_count(int((result.passes["rise_s"] == 0).sum()))
    cut_at_end = rows.filter(has_text="after the end")
    expect(cut_at_end).to_have_count(int((result.passes["set_s"] == 600).sum()))
    expect(cut_at_end.first).to_contain_text("≥")
    before = pixels(tab, "#sky")
    seek(tab, 300)
    assert pixels(tab, "#sky") != before
    tab.hover("#elevation")
    expect(tab.locator("#tooltip")).to_contain_text("in view")


def test_a_folder_of_format_1_has_its_sites_its_sorties_and_a_warning_on_its_plans(show):
    result = desim.load(ROOT / "tests" / "data" / "format1" / "field_mission")
    tab = show(result)
    expect(tab.locator("#sites tbody tr")).to_have_count(len(result.places))
    expect(tab.locator("#sorties .note:visible")).to_contain_text("terrain, obstacles or airspace")
    tab.locator("#sorties button:visible").first.click()
    expect(tab.locator("#map-key")).to_contain_text("sortie uav")


def test_the_page_says_what_it_leaves_out(show, monkeypatch):
    monkeypatch.setattr(builder, "MOST_CASES", 2)
    monkeypatch.setattr(builder, "PAGE_BYTES", 0)
    monkeypatch.setattr(replay, "MOST_ROWS", 200)
    settings, vary = {"slots": 100, "users": 12}, {"reward_cap": [2, 4, 8]}
    tab = show(desim.run("node_selection", settings, vary=vary, policies="ucb", runs=1))
    for words in ("1 more case", "2 traced runs", "of the 100 s traced"):
        expect(tab.locator("main")).to_contain_text(words, use_inner_text=True)
    choose(tab, "#case", "reward_cap=4")
    expect(tab.locator("#answer")).to_contain_text("With reward_cap=4", use_inner_text=True)
    expect(tab.locator("#no-replay")).to_be_visible()


@pytest.mark.parametrize(
    ("trace", "words"), [([0], "No energy was used"), ([], "No run was traced")]
)
def test_a_mission_without_a_visit_has_a_page(show, trace, words):
    tab = show(
        desim.run("survivor_mission", {"battery_j": 100}, policies="ucb", runs=1, trace=trace)
    )
    expect(tab.locator("#replay")).to_contain_text(words, use_inner_text=True)
    expect(tab.locator("#planning")).to_contain_text("25 of 25 sites")
