"""Code that a user writes for one run, in plain Python, is right in a hundred."""

import inspect
import math
import random
from dataclasses import dataclass

import numpy as np
import pytest
import simpy
from helpers import assert_agrees, live, run_network, run_world
from pytest import approx
from scipy import stats

import desim
from desim.scenarios import node_selection

STRONG = {"mobility": desim.Fixed(0, 0, 100), "channel": desim.PathLoss(power_w=1e5)}


class PlainUCB(desim.Policy):
    def start(self):
        self.count = np.zeros(8)
        self.wins = np.zeros(8)

    def score(self, view):
        count = self.count + 1e-60
        return self.wins / count + np.sqrt(2 * math.log(max(2, self.count.sum())) / count)

    def learn(self, outcome):
        self.count[outcome.arm] += 1
        self.wins[outcome.arm] += outcome.reward


@pytest.mark.parametrize("changes", [{}, {"users": 3, "range_m": 300}])
def test_a_plain_ucb_is_the_built_in_one(changes):
    def regrets(change):
        return run_network(change, runs=12, trace=[], slots=400, **changes).values("regret", "ucb")

    own = regrets(lambda network: network.add_policies({"ucb": PlainUCB()}))
    built_in = regrets(lambda network: None)
    assert len(set(own)) == 12
    if changes:  # ties among the unavailable draw other lots
        assert_agrees(own - built_in, 0)
    else:
        assert own == approx(built_in)


def test_one_policy_object_under_two_names_learns_twice():
    policy = desim.UCB()
    result = run_network(
        lambda network: network.add_policies({"a": policy, "b": policy}), ["a", "b"], 50, []
    )
    for name in "ab":
        assert_agrees(result.values("regret", name), 1012.4, 1.4)


def test_a_batched_policy_that_differs_between_runs_plays_each_run_its_own_way():
    def build(settings, rng):
        network = node_selection.build(settings)
        network.add_policies({"e": desim.EpsilonGreedy(float(rng.random() < 0.5))})
        return network

    scenario = desim.Scenario(node_selection.Settings, build)
    handovers = desim.run(scenario, policies="e", runs=12, trace=[]).values("handovers", "e")
    assert (handovers < 200).any()
    assert (handovers > 800).any()


@pytest.mark.parametrize("runs", [1, 2])
def test_zero_and_minus_zero_tie_and_nan_is_an_error(runs):
    def add(scores):
        kind = type("Own", (desim.Policy,), {"score": lambda self, view: scores, "may_tie": False})
        return lambda network: network.add_policies({"own": kind()})

    choices = run_network(add([0.0, -0.0] * 4), "own", runs).choices
    assert stats.chisquare(choices["choice"].value_counts()).pvalue > 0.001
    assert choices["choice"].nunique() == 8
    with pytest.raises(desim.ScriptError, match="NaN"):
        run_network(add([0, math.nan, *range(6)]), "own", runs)


class Steady(desim.Channel):
    def mean_snr(self, path):
        return 1e6 / path.distance_m**2


class Walk(desim.Mobility):
    def __init__(self):
        self.x_m = 0.0

    def at(self, time_s):
        self.x_m += random.gauss(0, 5)
        return self.x_m, 0, 50


WALK = Walk()


@pytest.mark.parametrize("make", [Walk, lambda: WALK])
def test_links_and_track_follow_a_mobility_with_a_state(make):
    def build():
        network = desim.Network([desim.User("user")], slots=300)
        network.add(desim.Node("kite", mobility=make(), channel=Steady()))
        return network

    result = run_world(build, runs=2)
    ends_m = []
    for run in range(2):
        trace = result.trace(run=run)
        track_m = np.array([trace.position("kite", time_s) for time_s in range(300)])
        expected = np.log2(1 + 1e6 / (track_m**2).sum(axis=1))
        assert trace.table("choices")["rate_bps_hz"].to_numpy() == approx(expected, abs=1e-3)
        assert np.diff(track_m[:, 0]).std() == approx(5, rel=0.15)  # one step a slot
        assert abs(track_m[0, 0]) < 20
        ends_m.append(track_m[-1, 0])
    assert ends_m[0] != ends_m[1]
    assert WALK.x_m == 0
    assert run_world(build, runs=2, trace=[]).runs.equals(result.runs)


def test_a_mobility_changed_in_place_and_a_channel_that_reads_another_node():
    @dataclass
    class Mast(desim.Mobility):
        z_m: float

        def at(self, time_s):
            return 0, 0, self.z_m

    @dataclass
    class Jammed(Steady):
        jammer: desim.Node

        def mean_snr(self, path):
            return super().mean_snr(path) * (0.01 if self.jammer.available else 1)

    def build():
        network = desim.Network([desim.User("user")], slots=30)
        jammer = network.add(desim.Node("jammer"))
        mast = network.add(desim.Node("mast", mobility=Mast(100), channel=Jammed(jammer)))
        network.at(10, setattr, mast.mobility, "z_m", 10)
        network.at(20, jammer.fail)
        return network

    trace = run_world(build, runs=3).trace(run=2)
    rates = np.log2(1 + np.repeat([1, 100, 1e4], 10))
    assert trace.table("choices")["rate_bps_hz"].to_numpy() == approx(rates)
    assert [trace.position("mast", time_s)[2] for time_s in (9, 10)] == [100, 10]


@pytest.mark.parametrize("pure", [False, True])
def test_a_channel_sees_both_ends_and_the_time(pure):
    def mean_snr(self, path):
        return path.time_s + path.transmitter[0] + 10 * path.receiver[1]

    channel = type("Own", (desim.Channel,), {"mean_snr": mean_snr, "pure": pure})

    def build():
        user = desim.User("user", mobility=desim.Fixed(0, 3))
        mast = desim.Node("mast", mobility=desim.Fixed(7, 0), channel=channel())
        return desim.Network([user, mast], slots=300)

    rates = run_world(build, runs=2).trace(run=1).table("choices")["rate_bps_hz"]
    assert rates.to_numpy() == approx(np.log2(1 + np.arange(300) + 37))


DRAWS = {
    "rng": lambda rng: rng.uniform(0, 100),
    "np.random": lambda rng: np.random.uniform(0, 100),  # noqa: NPY002
    "random": lambda rng: random.uniform(0, 100),
}


@pytest.mark.parametrize("where", ["build", "script"])
@pytest.mark.parametrize("source", DRAWS)
def test_each_run_draws_its_own_failure_time_and_the_seed_repeats_it(source, where):
    def build(settings, rng):
        def later():
            yield from network.wait(DRAWS[source](rng))
            network["satellite"].fail()

        network = node_selection.build(settings)
        if where == "build":
            network.at(DRAWS[source](rng), network["satellite"].fail)
        else:
            network.at(0, later)
        return network

    def times_s(seed):
        scenario = desim.Scenario(node_selection.Settings, build)
        options = {"policies": ["ucb", "dvs"], "runs": 30, "seed": seed, "trace": "all"}
        outages = desim.run(scenario, {"slots": 101}, **options).outages
        return outages.pivot(index="run", columns="policy", values="start_s")

    first = times_s(seed=1)
    assert stats.kstest(first["ucb"], stats.uniform(0, 100).cdf).pvalue > 0.001
    assert first["ucb"].equals(first["dvs"])
    assert first.equals(times_s(seed=1))
    assert not first.equals(times_s(seed=2))


def test_a_scenario_that_is_wrongly_declared_shared_is_still_right_or_refused():
    def build(settings):
        network = node_selection.build(settings)
        network.at(random.uniform(0, 9), network["bs1"].fail)
        return network

    random.seed(5)
    state = random.getstate()
    scenario = desim.Scenario(node_selection.Settings, build, shared=True)
    result = desim.run(scenario, {"slots": 10}, policies="ucb", runs=4, trace="all")
    assert result.outages["start_s"].nunique() == 4
    assert random.getstate() == state
    with pytest.raises(desim.InputError, match="shared=True"):
        desim.Scenario(node_selection.Settings, lambda settings, rng: None, shared=True)


def test_runs_may_have_different_nodes():
    def build(settings, rng):
        stations = [desim.BaseStation(f"bs{n}", **STRONG) for n in range(rng.integers(1, 3))]
        network = desim.Network([desim.User("user"), *stations], slots=40)
        network.add_policies(desim.selection_policies())
        return network

    result = desim.run(desim.Scenario(desim.Settings, build), runs=12, trace="all")
    random_choices = result.choices.query("policy == 'random'").groupby("run")["choice"].nunique()
    stations = result.nodes.query("policy == 'random'").groupby("run").size() - 1
    assert random_choices.equals(stations)
    assert set(stations) == {1, 2}


@pytest.mark.parametrize("name", ["node_selection", "outage", "leo_access"])
@pytest.mark.parametrize("users", [1, 3])
def test_a_shared_world_and_a_world_for_each_run_give_the_same_tables(name, users):
    declared = desim.load_scenario(name)
    undeclared = desim.Scenario(declared.settings, lambda settings: declared.build(settings))
    settings = {"users": users, "slots": 320} | ({"slot_s": 3} if name == "outage" else {})
    one, other = (
        desim.run(scenario, settings, policies="all", runs=3, trace=[2])
        for scenario in (declared, undeclared)
    )
    assert declared.shared
    for table in one.manifest["tables"]:
        assert one.table(table).equals(other.table(table)), table


@pytest.mark.parametrize("name", ["node_selection", "outage", "leo_access"])
def test_undeclared_models_and_policies_meet_the_same_world(name):
    def undeclared(model):
        twin = object.__new__(type("Own", (type(model),), {}))
        vars(twin).update(vars(model))
        return twin

    def build(settings):
        world = declared.build(settings)
        for node in world.nodes.values():
            node.mobility = undeclared(node.mobility)
            node.channel = node.channel and undeclared(node.channel)
        world.add_policies({"ucb": undeclared(world.policies["ucb"])})
        return world

    declared = desim.load_scenario(name)
    settings = {"slots": 30, "slot_s": 31}
    one, other = (
        desim.run(scenario, settings, policies=["oracle", "ucb"], runs=2, trace="all").choices
        for scenario in (declared, desim.Scenario(declared.settings, build))
    )
    assert one["choice"].equals(other["choice"])
    for column in "rate_bps_hz", "regret", "reward":
        assert one[column].to_numpy() == approx(other[column].to_numpy(), abs=1e-5)


def test_a_plain_dataclass_is_a_fading_and_a_node_without_a_channel_is_no_arm():
    @dataclass
    class Rayleigh(desim.Fading):
        mean: float = 1.0

        def draw(self, rng, shape):
            return rng.exponential(self.mean, shape)

    def build():
        channel = desim.PathLoss(fading=Rayleigh())
        nodes = [desim.User("user"), desim.Node("depot"), desim.Node("bs", channel=channel)]
        nodes.append(desim.Node("sure", channel=desim.PathLoss(fading=desim.Steady())))
        network = desim.Network(nodes, slots=600)
        network.at(300, setattr, channel.fading, "mean", 100.0)
        return network

    choices = run_world(build, "random").choices.query("choice == 'bs'")
    assert choices["regret"][choices["time_s"] < 300].to_numpy() == approx(0.833, abs=0.01)
    gains = 10 ** (choices["sinr_db"] / 10) / desim.PathLoss().mean_snr(desim.Path(0, 0))
    gains /= np.where(choices["time_s"] < 300, 1, 100)
    assert stats.kstest(gains, stats.expon().cdf).pvalue > 0.001


def own(life, **parts):
    return type("Own", (desim.Node,), {"run": life})("own", **parts)


def one_load(self):
    self.spend("radio", math.inf, watts=5)
    yield self.world.env.timeout(10)
    self.fail()


def a_loop(self):
    while True:
        yield from self.spend("radio", 10, watts=5)
        self.fail()


@pytest.mark.parametrize("life", [one_load, a_loop])
def test_a_node_that_fails_itself_stops_drawing(life):
    rows = live(own(life), 300)
    assert [(row.activity, row.end_s, row.energy_j) for row in rows] == [
        ("radio", 10, 50),
        ("down", 300, 0),
    ]


def test_the_processes_that_a_node_started_stop_with_it():
    def life(self):
        def patrol():
            while True:
                x_m, _, _ = self.position
                yield from self.move("fly", (x_m + 10, 0, 0), 10, watts=1)

        self.world.env.process(patrol())
        yield from self.spend("relay", math.inf)

    node = own(life)
    rows = live(node, 100, (25, node.fail), (50, node.repair))
    assert node.position == approx((75, 0, 0))
    assert sum(row.energy_j for row in rows) == approx(75)


@pytest.mark.parametrize("put_s", [10, 15, 30])
@pytest.mark.parametrize("with_timeout", [False, True])
def test_no_message_is_lost_to_a_node_that_fails_while_it_waits(put_s, with_timeout):
    got = []

    def life(self):
        self.store = getattr(self, "store", None) or simpy.Store(self.world.env)
        request = self.store.get()
        yield request | self.world.env.timeout(99) if with_timeout else request
        got.append((self.now, request.value))

    node = own(life)
    live(node, 50, (put_s, lambda: node.store.put("help")), (10, node.fail), (20, node.repair))
    assert got == [(max(put_s, 20), "help")]


def test_a_node_that_fails_gives_back_what_it_holds():
    turns = []

    def life(self):
        self.pad = getattr(self, "pad", None) or simpy.Resource(self.world.env)
        with self.pad.request() as turn:
            yield turn
            turns.append(self.now)
            try:
                yield from self.spend("park", math.inf)
            except Exception:  # not even this keeps a failed node going
                turns.append("went on")

    node = own(life)
    live(node, 50, (10, node.fail), (20, node.repair))
    assert turns == [0, 20]


def lap(node):
    yield from node.spend("lap", 5)


class DropsAHelper(desim.Node):
    def rest(self):
        yield from self.spend("rest", 5)

    def run(self):
        self.rest()  # here
        yield from self.spend("work", 5)


class DropsAFunction(desim.Node):
    def run(self):
        lap(self)  # here
        yield from self.spend("work", 5)


class DropsSuper(desim.BaseStation):
    def run(self):
        yield from self.spend("boot", 5)
        super().run()  # here


class DropsASend(desim.Node):
    def run(self):
        self.send("bs1", mbit=1)  # here


class DropsASpend(desim.Node):
    def run(self):
        self.spend("broken", 60)  # here
        yield from self.spend("serve", 300)


class MeansIt(desim.Node):
    def run(self):
        self.spend("beacon", math.inf, watts=1)
        self.spend("burst", 0, joules=1)
        _ = self.spend("transmit", 5, watts=1)
        yield from self.spend("hover", 8)


def line_of(kind):
    lines, first = inspect.getsourcelines(kind)
    return first + next(number for number, line in enumerate(lines) if "# here" in line)


@pytest.mark.parametrize("kind", [DropsAHelper, DropsAFunction, DropsSuper, DropsASend])
def test_a_step_without_yield_from_is_an_error_that_names_its_line(kind):
    with pytest.raises(
        desim.ScriptError, match=rf"yield from.*own_code\.py, line {line_of(kind)}:"
    ):
        run_network(lambda network: network.add(kind("own")))


def test_an_activity_that_nothing_waits_for_gets_a_note_unless_that_is_meant():
    (note,) = run_network(lambda n: n.add(DropsASpend("own")), slots=9).manifest["notes"]
    assert f"own_code.py, line {line_of(DropsASpend)}:" in note
    meant = run_network(lambda n: n.add(MeansIt("own")), slots=9)
    assert not meant.manifest["notes"]
    assert meant.trace().schedule("own")["energy_j"].sum() == 9 + 1 + 5


class EmptiesAtOnce(desim.Node):
    battery = desim.Battery(10)

    def run(self):
        yield from self.spend("work", math.inf, watts=1)

    def when_empty(self):
        pass


class Spins(desim.Node):
    def run(self):
        yield from self.spend("work", 10)
        while True:
            yield self.world.env.timeout(0)


@pytest.mark.parametrize("kind", [EmptiesAtOnce, Spins])
def test_a_loop_that_takes_no_time_is_an_error_that_names_the_node(kind):
    with pytest.raises(desim.ScriptError, match=r"node 'own' at t = 10 s.*time.*own_code\.py"):
        live(kind("own"), 100)


@pytest.mark.parametrize(
    "assign",
    [
        lambda n: setattr(n["bs1"], "battery", desim.Battery(5)),
        lambda n: setattr(n["bs1"], "band", "a"),
        lambda n: setattr(n["bs1"], "range_m", "far"),
        lambda n: setattr(n["bs1"], "on_traffic", print),
        lambda n: setattr(n["uav1"], "mobility", desim.Fixed()),
        lambda n: setattr(n["depot"], "channel", desim.PathLoss()),
        lambda n: setattr(n, "slots", 9),
        lambda n: setattr(n, "reward_cap", 9),
        lambda n: n.add_metric("late", len),
    ],
)
def test_an_assignment_that_cannot_take_effect_is_an_error(assign):
    def script(network):
        network.add(desim.Node("depot"))
        network.at(5, assign, network)

    with pytest.raises(desim.ScriptError, match="t = 5 s"):
        run_network(script)


@pytest.mark.parametrize("time_s", [None, 5])
def test_an_orbiting_uav_flies_the_orbit_that_it_is_assigned(time_s):
    orbit = desim.Circle(900, 0, 50, 10, 5)

    def assign(network):
        if time_s is None:
            network["uav1"].mobility = orbit
        else:
            network.at(time_s, setattr, network["uav1"], "mobility", orbit)

    trace = run_network(assign, uav_endurance_s=300, slots=400).trace()
    for moment_s in 50, 300:  # before and after it recharges
        assert trace.position("uav1", moment_s) == approx(orbit.at(moment_s), abs=0.1)


def test_a_users_range_and_traffic_take_effect():
    class Phone(desim.User):
        range_m = 150
        bits = 0.0

        def on_traffic(self, rate_bps_hz, seconds):
            self.bits += rate_bps_hz * seconds

    def build():
        near = desim.Node("near", mobility=desim.Fixed(100), channel=desim.PathLoss())
        far = desim.Node("far", mobility=desim.Fixed(200), channel=desim.PathLoss(power_w=1e9))
        network = desim.Network([phone := Phone("phone"), near, far], slots=50)
        network.add_metric("bits", lambda run: phone.bits)
        return network

    result = run_world(build, ["ucb", "oracle"], runs=3)
    assert set(result.choices["choice"]) == {"near"}
    assert result.runs["bits"].to_numpy() == approx(50 * result.runs["throughput_bps_hz"])


def test_a_network_takes_its_settings_from_assignments_in_build():
    assert len(run_network(lambda network: setattr(network, "slots", 7)).choices) == 7


def test_the_script_can_act_on_a_model_that_is_a_class_attribute_but_not_on_a_global_one():
    class Rainy(desim.Channel):
        snr = 3

        def rain(self):
            self.snr = 1

        def mean_snr(self, path):
            return self.snr

    class Mast(desim.Node):
        channel = Rainy()

    def build(**parts):
        network = desim.Network([desim.User("user"), mast := Mast("mast", **parts)], slots=10)
        network.at(5, mast.channel.rain)
        return network

    assert run_world(build, runs=3).values("throughput_bps_hz", "ucb") == approx([1.5] * 3)
    outside = Rainy()
    with pytest.raises(desim.InputError, match="inside build"):
        run_world(lambda: build(channel=outside))


def test_a_policy_that_acts_on_its_world_changes_no_other_policys():
    def add(network):
        class Vandal(PlainUCB):
            def learn(self, outcome):
                network["satellite"].extra_loss_db = 50

        network.add_policies({"vandal": Vandal()})

    alone, beside = (run_network(add, names, 2, slots=50) for names in (["ucb"], ["vandal", "ucb"]))
    assert beside.values("regret", "ucb") == approx(alone.values("regret", "ucb"))
    assert beside.values("throughput_bps_hz", "vandal").max() < 1


def test_a_policy_may_override_choose_and_update():
    class Counter(desim.Policy):
        seen = 0

        def choose(self, view):
            return self.seen % 8

        def update(self, outcome):
            self.seen += 1

    result = run_network(lambda n: n.add_policies({"own": Counter()}), "own", runs=2, slots=20)
    assert result.values("handovers", "own").tolist() == [19, 19]


def test_fadings_with_slots_are_told_apart():
    @dataclass(slots=True)
    class Gain(desim.Fading):
        gain: float

        def draw(self, rng, shape):
            return np.full(shape, self.gain)

    assert [Gain(gain).expected_rate(1.0) for gain in (1, 3)] == approx([1, 2], abs=1e-3)


def test_a_subclass_of_a_built_in_mobility_builds_on_it_and_is_traced():
    class Drifting(desim.Circle):
        def at(self, time_s):
            x_m, y_m, z_m = super().at(time_s)
            return x_m + time_s**2, y_m, z_m

    def build():
        return desim.World([desim.Node("kite", mobility=Drifting(0, 0, 9, 1, 0))], duration_s=20)

    assert run_world(build, None).trace().position("kite", 10) == (101, 0, 9)


def turns_back(self):
    yield self.fly_to((1000, 0, 0), watts=100) | self.world.wait(10)
    yield from self.fly_to((0, 0, 0), watts=100)


def is_interrupted(self):
    def flight():
        try:
            yield from self.fly_to((1000, 0, 0), watts=100)
        except simpy.Interrupt:
            yield from self.spend("hover", 10, watts=100)

    process = self.world.env.process(flight())
    yield from self.world.wait(10)
    process.interrupt()


@pytest.mark.parametrize(("life", "x_m"), [(turns_back, 0), (is_interrupted, 100)])
def test_a_flight_that_is_abandoned_ends(life, x_m):
    node = own(life)
    assert sum(row.energy_j for row in live(node, 200)) == approx(2000)
    assert node.position == approx((x_m, 0, 0))


def swallows_all(self):
    while True:
        try:
            yield from self.spend("work", 1)
        except GeneratorExit:  # when Python collects it
            raise
        except BaseException:
            pass


def fails_for_no_time(self):
    self.fail(for_s=0)
    yield from self.spend("work", 1, watts=1)


@pytest.mark.parametrize("life", [swallows_all, fails_for_no_time])
def test_a_node_that_cannot_stop_or_start_is_an_error(life):
    node = own(life)
    with pytest.raises(desim.ScriptError, match="node 'own'"):
        live(node, 10, (5, node.fail))


def test_a_process_started_in_on_traffic_stops_with_its_node():
    class Mast(desim.Node):
        channel = Steady()

        def on_traffic(self, rate_bps_hz, seconds):
            self.world.env.process(self.forward())

        def forward(self):
            yield from self.world.wait(3)
            self.log_event("forwarded")

    def build():
        network = desim.Network([desim.User("user"), Mast("mast")], slots=20)
        network.at(4.5, network["mast"].fail)
        return network

    assert run_world(build).events.query("action == 'forwarded'")["time_s"].tolist() == [3, 4]


@pytest.mark.parametrize("users", [1, 2])
def test_a_channel_may_be_written_for_plain_numbers(users):
    class Plain(desim.Channel):
        def mean_snr(self, path):
            return 2 ** math.log10(path.distance_m) - 1 if path.distance_m < 500 else 1

    def build():
        nodes = [desim.User(f"{n}", mobility=desim.Fixed(100 * 10**n)) for n in range(users)]
        return desim.Network([*nodes, desim.Node("mast", channel=Plain())], slots=3)

    choices = run_world(build, runs=2).trace(run=1).table("choices").query("step == 3")
    assert (users * choices["rate_bps_hz"]).tolist() == approx([2, 1][:users])


def test_a_metric_can_read_a_policy_and_one_made_outside_build_stays_unplayed():
    def add(network):
        policy = PlainUCB()
        network.add_policies({"own": policy, "outside": outside})
        network.add_metric("pulls", lambda run: getattr(policy, "count", np.zeros(1)).sum())

    outside = PlainUCB()
    result = run_network(add, ["own", "outside"], runs=3, slots=40, users=2)
    assert result.values("pulls", "own").tolist() == [40] * 3
    assert not vars(outside)


def test_a_nodes_own_names_are_safe_or_refused():
    class Busy(desim.BaseStation):
        check = change = carry = stream = state = None

        def __init__(self, name):
            super().__init__(name, **STRONG)
            self.log = []

    run_network(lambda n: n.at(1, n.add(Busy("own")).fail, for_s=1), slots=4)
    with pytest.raises(desim.InputError, match="health is desim's"):
        run_network(lambda n: n.add(type("Own", (desim.Node,), {"health": 100})("own")))
