"""UAV base stations share a band over a crowd that moves among hotspots. How many does it take?"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import desim
from desim import setting

Town = Literal["suburban", "urban", "dense_urban", "high_rise"]

COMPARED = {  # unless others are named
    "users": ["load_aware", "strongest", "a3", "oracle"],
    "uavs": ["map", "tracker", "epsilon_greedy", "ucb"],
    "both": ["tracker", "epsilon_greedy", "ucb"],
}


class Settings(desim.Settings):
    """The crowd, the fleet and their band."""

    slots: int = setting(1800, "slots in a run", 1, 10_000_000)
    slot_s: float = setting(2.0, "the length of a slot", 0.001, 3600)
    handover_s: float = setting(0.0, "the part of a slot that a change of cell costs", 0, 3600)
    coverage_db: float = setting(-5.0, "the least SINR that counts as coverage", -50, 50)
    target_coverage: float = setting(0.95, "the coverage that a sweep of uavs looks for", 0, 1)
    compare: Literal["users", "uavs", "both"] = setting(
        "users", "who plays the policies; other users take the nearest cell, other UAVs the map"
    )
    epsilon: float = setting(0.1, "how often epsilon_greedy explores", 0, 1)
    exploration: float = setting(2.0, "the c of ucb's bonus √(c ln t / pulls)", 1e-6, 1e6)

    side_m: float = setting(2000.0, "the side of the square whose stations have failed", 10, 1e5)
    users: int = setting(30, "people in the crowd", 1, 10_000)
    hotspots: int = setting(6, "places where they gather, laid out anew in each run", 1, 1000)
    spread_m: float = setting(60.0, "how far they stand from a hotspot, as a deviation", 0, 1e5)
    stay_s: float = setting(1800.0, "how often each picks a hotspot", 1, 1e9)
    walk_m_s: float = setting(1.4, "their speed; 0: the crowd is at rest", 0, 100)

    uavs: int = setting(4, "UAV base stations", 1, 100)
    grid: int = setting(7, "places to hover along each side", 1, 25)
    altitude_m: float = setting(120.0, "their height", 1, 1e4)
    period_s: float = setting(60.0, "how often each picks a place", 1, 1e6)
    speed_m_s: float = setting(15.0, "their speed", 0.1, 100)
    hover_w: float = setting(200.0, "a UAV's power in hover", 0, 1e6)
    flight_w: float = setting(250.0, "its power in flight", 0, 1e6)
    battery_wh: float | None = setting(150.0, "a fifth is its reserve; none: no limit", 1, 1e6)
    swap_s: float = setting(120.0, "a change of battery, at the centre", 1, 1e6)

    power_dbm: float = setting(23.0, "each UAV's radiated power", -30, 80)
    carrier_ghz: float = setting(3.5, "the carrier", 0.1, 100)
    bandwidth_mhz: float = setting(20.0, "the band that they share", 0.01, 2000)
    noise_figure_db: float = setting(9.0, "of the users' receivers", 0, 30)
    terrain: Town = setting("dense_urban", "the kind of town, which sets the line of sight")
    rician_k_db: float = setting(10.0, "the links' Rician factor", -50, 40)
    shadowing_db: float = setting(0.0, "the deviation of the shadows", 0, 30)
    shadowing_m: float = setting(50.0, "the distance over which they change", 1, 1e5)


@dataclass(frozen=True)
class OverRoofs(desim.Channel):
    """The mean path loss of Al-Hourani, Kandeepan and Lardner (2014), with fading about it."""

    snr_at_1m: float
    terrain: Town
    fading: desim.Fading

    pure = True

    def mean_snr(self, path: desim.Path) -> np.ndarray:
        town = desim.TERRAINS[self.terrain]
        clear = town.line_of_sight(path.elevation_deg)
        loss_db = clear * town.clear_loss_db + (1 - clear) * town.blocked_loss_db
        gain = np.exp(-np.log(10) / 10 * loss_db)  # ten times as quick as a power of 10
        return np.asarray(self.snr_at_1m * gain / path.distance_m**2)


class Nearest(desim.Policy):
    """The nearest cell, which is what a phone takes when all cells have one power."""

    batched = True
    sees_positions = True

    def score(self, view: desim.View) -> np.ndarray:
        return -np.asarray(view.distance_m)


def build(s: Settings, rng: np.random.Generator) -> desim.Network:
    """One run's crowd and fleet, with the policies for both."""
    # Streams of their own keep the crowd the same in a sweep of uavs.
    crowd_rng, fleet_rng = rng.spawn(2)
    network = desim.Network(
        [*fleet(s, fleet_rng), *people(s, crowd_rng)],
        slots=s.slots,
        slot_s=s.slot_s,
        handover_s=s.handover_s,
        coverage_db=s.coverage_db,
        link_policy="nearest" if s.compare == "uavs" else None,
    )
    policies = desim.selection_policies(s.epsilon, s.exploration) | desim.tracking_policies()
    policies |= desim.cell_policies(s.coverage_db) | {"nearest": Nearest()}
    if s.compare != "users":  # the others need links, or rewards from 0 to 1
        policies = {name: policies[name] for name in [*COMPARED["both"], "nearest"]}
    if s.compare == "uavs":
        policies["map"] = desim.ByTheMap()
    network.add_policies({name: policies[name] for name in COMPARED[s.compare]})
    network.add_policies(policies, compared=False)
    network.headline = "coverage"
    network.key_metrics = ["throughput_bps_hz", "fairness", "handovers"]
    network.answer = answer
    return network


def people(s: Settings, rng: np.random.Generator) -> list[desim.User]:
    """The users, who move together among the hotspots."""
    hotspots_m = rng.uniform(-0.4 * s.side_m, 0.4 * s.side_m, (s.hotspots, 2))
    crowd = desim.Crowd(rng, hotspots_m, s.spread_m, s.stay_s, s.walk_m_s)
    return [desim.User(f"user{n + 1}", mobility=crowd.person(rng)) for n in range(s.users)]


def fleet(s: Settings, rng: np.random.Generator) -> list[desim.CellUAV]:
    """The UAV base stations, which share one band and one map of the crowd."""
    noise_w = desim.thermal_noise_w(s.bandwidth_mhz) * desim.from_db(s.noise_figure_db)
    snr_at_1m = desim.from_dbm(s.power_dbm) * desim.free_space(1, s.carrier_ghz) / noise_w
    channel: desim.Channel = OverRoofs(snr_at_1m, s.terrain, desim.Rician(s.rician_k_db))
    edge_m = s.side_m / 2
    bounds_m = (-edge_m, -edge_m, edge_m, edge_m)
    crowd_map = desim.CrowdMap(bounds_m, channel, s.altitude_m, s.grid, s.coverage_db)
    if s.shadowing_db:
        channel = desim.Shadowed(rng.spawn(1)[0], channel, s.shadowing_db, s.shadowing_m)
    return [
        desim.CellUAV(
            f"uav{n + 1}",
            crowd_map,
            desim.ByTheMap() if s.compare == "users" else None,
            mobility=desim.Fixed(x_m, y_m, s.altitude_m),
            channel=channel,
            band="shared",
            battery=battery(s, share=(n + 1) / s.uavs),  # so that they leave in turn
            period_s=s.period_s,
            speed_m_s=s.speed_m_s,
            hover_w=s.hover_w,
            flight_w=s.flight_w,
            swap_s=s.swap_s,
        )
        for n, (x_m, y_m) in enumerate(rng.uniform(-edge_m, edge_m, (s.uavs, 2)).tolist())
    ]


def battery(s: Settings, share: float) -> desim.Battery | None:
    """One with the reserve, enough to get home, and this share of the rest."""
    if s.battery_wh is None:
        return None
    full_j = 3600 * s.battery_wh
    reserve_j = full_j / 5
    home_j = s.flight_w * (s.side_m / 2**0.5 + s.altitude_m) / s.speed_m_s
    spent_j = (1 - share) * max(0, full_j - reserve_j - home_j)
    return desim.Battery(full_j, full_j - spent_j, reserve_j)


def answer(result: desim.Result) -> list[str]:
    """The fewest UAVs that reach the target, for each case of any other varied settings."""
    varied = result.manifest["varied"]
    if "uavs" not in varied:
        sweep = "To find how many it takes, add --vary uavs=2,3,4,5,6."
        return [] if varied else [f"{best_coverage(result, {})[1]}. {sweep}"]
    sentences = []
    for case in result.cases:
        if case.pop("uavs") == varied["uavs"][0]:
            named = ", ".join(f"{name}={value}" for name, value in case.items())
            sentences.append((f"With {named}: " if case else "") + fewest_uavs(result, case))
    return sentences


def fewest_uavs(result: desim.Result, case: dict[str, Any]) -> str:
    """The sentence that says how many UAVs reach the target coverage."""
    target = (result.manifest["settings"] | case)["target_coverage"]
    fleets = sorted(result.manifest["varied"]["uavs"])
    tried = [best_coverage(result, case | {"uavs": uavs}) for uavs in fleets]
    doubt = ""
    for coverage, words in tried:
        if not (coverage.ci_high < target or coverage.ci_low >= target):
            doubt = " A close call: more runs may change it."
        if coverage.mean >= target:
            return f"{words}, and no smaller fleet tried reaches {100 * target:g} %.{doubt}"
    return f"No fleet tried reaches {100 * target:g} % coverage. At best, {max(tried)[1]}.{doubt}"


def best_coverage(result: desim.Result, case: dict[str, Any]) -> tuple[Any, str]:
    """The estimate of the best policy's coverage, and the same in words."""
    uavs = (result.manifest["settings"] | case)["uavs"]
    policy = result.ranking(**case)[0]
    coverage = result.estimate("coverage", policy, **case)
    fleet = "1 UAV gives" if uavs == 1 else f"{uavs} UAVs give"
    return coverage, f"{fleet} {100 * coverage.mean:.1f} % coverage under {policy}"


scenario = desim.Scenario(Settings, build, runs=20)

if __name__ == "__main__":
    desim.main(scenario)
