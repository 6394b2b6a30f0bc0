import math

import pytest
from helpers import live
from pytest import approx

import desim


def node(life, **parts):
    return type("Own", (desim.Node,), {"run": life})("own", **parts)


def spans(rows):
    return [(row.activity, row.start_s, row.end_s) for row in rows]


def test_4_watts_from_1000_joules_stop_at_exactly_250_s():
    def life(self):
        yield from self.spend("relay", 600, watts=4)

    relay = node(life, battery=desim.Battery(1000))
    rows = live(relay, 400)
    assert spans(rows) == [("relay", 0, 250), ("empty", 250, 400)]
    assert (rows[0].energy_j, rows[0].battery_j, relay.available) == (1000, 0, False)


def test_an_interrupted_activity_books_half_and_its_timer_wakes_nothing():
    woken = []

    def life(self):
        yield from self.move("fly", (100, 0, 0), 20, watts=2)
        woken.append(self.now)

    flier = node(life, battery=desim.Battery(100))
    rows = live(flier, 60, (10, flier.fail))
    assert spans(rows) == [("fly", 0, 10), ("down", 10, 60)]
    assert (rows[0].energy_j, flier.charge_j, flier.position, woken) == (20, 80, (50, 0, 0), [])


def test_a_recharge_ends_exactly_full_and_the_life_starts_again():
    class Relay(desim.Node):
        def run(self):
            yield from self.spend("relay", math.inf, watts=0.7)

        def when_empty(self):
            yield from self.recharge(33.3)

    rows = live(Relay("relay", battery=desim.Battery(100.1, charge_j=7)), 300)
    assert [row.activity for row in rows] == ["relay", "recharge"] * 2 + ["relay"]
    assert [row.battery_j for row in rows[:4]] == [0, 100.1, 0, 100.1]


def test_loads_at_once_add_up_and_a_full_battery_spills_the_rest():
    def life(self):
        self.spend("sun", 100, watts=-5)
        yield from self.spend("relay", math.inf, watts=3)

    rows = {r.activity: r for r in live(node(life, battery=desim.Battery(90, charge_j=30)), 200)}
    assert (rows["spill"].start_s, rows["spill"].charged_j) == (30, -140)
    assert rows["relay"].end_s == 130
    assert sum(row.charged_j - row.energy_j for row in rows.values()) == approx(-30)


def test_the_end_of_charging_can_bring_the_end_of_the_battery_nearer():
    def life(self):
        self.spend("sun", 10, watts=-1)
        yield from self.spend("relay", math.inf, watts=2)

    assert spans(live(node(life, battery=desim.Battery(30)), 100))[1] == ("relay", 0, 20)


def test_a_lump_takes_no_more_than_there_is():
    def life(self):
        while True:
            yield from self.spend("burst", 0, joules=40)
            yield from self.spend("rest", 10)

    rows = live(node(life, battery=desim.Battery(100)), 100)
    assert [row.energy_j for row in rows if row.activity == "burst"] == [40, 40, 20]
    assert spans(rows)[-1] == ("empty", 20, 100)


def test_a_repair_starts_the_life_again():
    station = desim.BaseStation("bs")
    rows = live(
        station, 9, (2, station.fail), (3, station.fail), (5, station.repair), (6, station.repair)
    )
    assert spans(rows) == [("serve", 0, 2), ("down", 2, 5), ("serve", 5, 9)]


def test_a_node_can_fail_and_repair_itself():
    def life(self):
        self.fail()
        yield from self.spend("broken", 5)
        self.repair()
        yield from self.spend("serve", math.inf)

    assert spans(live(node(life), 9)) == [("broken", 0, 5), ("down", 0, 5), ("serve", 5, 9)]


def test_a_recalled_uav_lands_and_rejoins_its_orbit_after_repair():
    orbit = desim.Circle(10, 0, 100, 50, 5)
    uav = desim.OrbitingUAV("uav", mobility=orbit, battery=desim.Battery(1e6))
    rows = live(uav, 400, (30, uav.recall), (200, uav.repair))
    assert spans(rows)[1:4] == [("descend", 30, 50), ("recharge", 200, 280), ("climb", 280, 300)]
    assert uav.available
    assert uav.position == orbit.at(400)


def divides_by_zero(self):
    yield from self.spend("wait", 12)
    yield from self.spend("wait", 1 / 0)


def waits_nan(self):
    yield from self.spend("wait", 12)
    yield from self.spend("wait", math.nan)


def yields_a_number(self):
    yield from self.spend("wait", 12)
    yield 5


def forgets_to_yield(self):
    yield from self.spend("wait", 12)
    while True:
        self.spend("wait", 3)


@pytest.mark.parametrize(
    ("life", "cause", "line"),
    [
        (divides_by_zero, "ZeroDivisionError", "1 / 0"),
        (waits_nan, "seconds must be", "math.nan"),
        (yields_a_number, "yield from", "yield 5"),
        (forgets_to_yield, "is `yield from` missing", '"wait", 3'),
    ],
)
def test_a_mistake_names_the_node_the_time_and_the_line(life, cause, line):
    with pytest.raises(desim.ScriptError) as error:
        live(node(life), 100)
    for part in ("node 'own' at t = 12 s", cause, "test_node.py, line", line):
        assert part in str(error.value)


def test_the_background_outlasts_failures_and_empty_batteries_and_runs_once():
    class Balloon(desim.Node):
        def background(self):
            yield from self.spend("sun", math.inf, watts=-1)

        def run(self):
            self.spend("beacon", math.inf)
            yield from self.spend("relay", math.inf, watts=3)

        def when_empty(self):
            yield from self.spend("rest", 20)

    balloon = Balloon("balloon", battery=desim.Battery(100, charge_j=20))
    rows = spans(live(balloon, 70, (35, balloon.fail), (45, balloon.repair)))
    assert [row[1:] for row in rows if row[0] == "sun"] == [(0, 70)]
    for activity in ("relay", "beacon"):
        assert [row[1:] for row in rows if row[0] == activity] == [(0, 10), (30, 35), (45, 55)]


def test_a_reboot_leaves_no_activity_open():
    station = desim.BaseStation("bs")
    rows = live(station, 9, (2, lambda: (station.fail(), station.repair())))
    assert spans(rows) == [("serve", 0, 2), ("down", 2, 2), ("serve", 2, 9)]


def test_a_uav_that_is_repaired_halfway_down_lands_before_it_recharges():
    uav = desim.OrbitingUAV("uav", mobility=desim.Circle(0, 0, 100, 50, 5), endurance_s=60)
    live(uav, 120, (70, uav.fail), (75, uav.repair))
    assert (uav.meter.ledger.rows[-1].activity, uav.position) == ("recharge", (0, 0, 0))
