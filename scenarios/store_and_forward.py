"""Walkers, UAV ferries and satellites carry messages out of cut-off villages."""

import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import desim
from desim import setting
from desim.scenarios import leo_access

GATEWAY = (0.0, 0.0, 10.0)
FERRY_HEIGHT_M = 40.0
SAMPLE_ONLY = (  # the settings of the invented district
    *(
        "villages",
        "villagers",
        "village_m",
        "distance_m",
        "couriers",
        "courier_m_s",
        "outside_share",
    ),
    *leo_access.SkySettings.model_fields,
    *("lat", "lon"),
)


class Settings(leo_access.SkySettings, defaults=leo_access.IRIDIUM | {"mask_deg": 30.0}):
    """The nodes, their radios and their messages."""

    tracks: Path | None = setting(
        None, "a table of tracks, or the ONE's; none: an invented district"
    )
    messages: Path | None = setting(
        None, "a table of messages, or the ONE's events; none: at random"
    )
    duration_s: float | None = setting(None, "none: as long as the tracks, or else 6 h", 1, 1e8)
    range_m: float = setting(100.0, "the reach of every radio", 0, 1e7)
    rate_mbps: float = setting(2.0, "the rate of every link", 1e-6, 1e6)
    transmit_w: float = setting(1.0, "drawn while a node sends", 0, 1e6)
    buffer_mbit: float | None = setting(None, "each node's room; none: no limit", 1e-9, 1e12)
    message_mbit: float = setting(0.0008, "a message's size, unless its table gives one", 1e-9, 1e9)
    life_s: float | None = setting(
        None, "its life, unless its table gives one; none: no end", 1e-6, 1e9
    )
    interval_s: float = setting(60.0, "the mean time between random messages", 0.01, 1e9)
    copies: int = setting(8, "of a message, under spray_and_wait and learning", 1, 10_000)

    villages: int = setting(4, "villages round the gateway, laid out anew in each run", 1, 100)
    villagers: int = setting(8, "walkers in each", 1, 1000)
    village_m: float = setting(500.0, "the side of a village", 1, 1e5)
    distance_m: float = setting(3000.0, "their usual distance from the gateway", 0, 1e6)
    couriers: int = setting(2, "cyclists, who each go to and fro between two villages", 0, 100)
    courier_m_s: float = setting(4.0, "their speed", 0.01, 100)
    outside_share: float = setting(0.5, "of the messages are for any satellite", 0, 1)
    lat: float = setting(37.05, "the gateway's latitude", -90, 90)
    lon: float = setting(136.96, "its longitude", -180, 180)

    ferries: int | None = setting(
        None, "UAVs that tour the area; none: 2, or 0 with tracks", 0, 100
    )
    ferry_m_s: float = setting(15.0, "their speed", 0.1, 100)
    ferry_w: float = setting(250.0, "their power in the air", 0.001, 1e6)
    battery_wh: float = setting(150.0, "a fifth is its reserve", 1, 1e6)
    hover_s: float = setting(120.0, "over each stop", 0, 1e6)
    swap_s: float = setting(300.0, "a change of battery", 1, 1e6)


class Ferry(desim.Node):
    """Flies out to each of its stops in turn and back, and gets a new battery when it needs one."""

    role = "relay"

    def __init__(self, name: str, s: Settings, home: Any, stops: dict[str, Any]) -> None:
        battery = desim.Battery(3600 * s.battery_wh, reserve_j=720 * s.battery_wh)
        super().__init__(name, mobility=desim.Fixed(*home), battery=battery, **radio(s))
        self.s = s
        self.home = home
        self.stops = stops
        self.needs_j = {
            place: s.ferry_w * (2 * math.dist(home, stop) / s.ferry_m_s + s.hover_s)
            for place, stop in stops.items()
        }
        if max(self.needs_j.values()) > battery.usable_j:
            raise desim.InputError(
                "a ferry cannot get to its farthest stop and back; raise battery_wh"
            )

    def run(self) -> desim.Life:
        s = self.s
        while True:
            for place, stop in self.stops.items():
                yield from self.fly_to(self.home, s.ferry_m_s, s.ferry_w)
                if self.charge_j - self.needs_j[place] < 720 * s.battery_wh:
                    yield from self.recharge(s.swap_s, "swap")
                yield from self.fly_to(stop, s.ferry_m_s, s.ferry_w)
                yield from self.spend("hover", s.hover_s or 1e-3, s.ferry_w, place=place)


def build(s: Settings, rng: np.random.Generator) -> desim.World:
    """One run's nodes and messages, with the routers."""
    scene_rng, traffic_rng = rng.spawn(2)
    world = desim.World()
    outside: tuple[str, ...] = ()
    if s.tracks:
        walkers = add_tracks(world, s)
    elif s.messages:
        raise desim.InputError("a table of messages needs the nodes that it names; set tracks too")
    else:
        walkers, outside = add_district(world, s, scene_rng)
    if s.messages:
        log = _read_messages(s, desim.file_stamp(s.messages), tuple(world.nodes))
    else:
        log = random_messages(s, walkers, outside, world.duration_s, traffic_rng)
    world.add_messages(log)
    world.notes += log.notes
    routers = desim.routers(s.copies)
    world.add_policies(
        {name: routers[name] for name in ("learning", "epidemic", "spray_and_wait", "prophet")}
    )
    world.add_policies(routers, compared=False)
    return world


def radio(s: Settings) -> dict[str, Any]:
    """What every node on the ground and every ferry has."""
    return {
        "channel": desim.FixedRate(s.rate_mbps),
        "range_m": s.range_m,
        "transmit_w": s.transmit_w,
        "buffer_mbit": s.buffer_mbit,
    }


def add_tracks(world: desim.World, s: Settings) -> list[str]:
    """The user's own nodes. Any ferries fly from the middle of their area to its quarters."""
    assert s.tracks
    for name in SAMPLE_ONLY:
        if getattr(s, name) != type(s).model_fields[name].default:
            raise desim.InputError(f"{name} is for the invented district, and not for your tracks")
    logs = _read_tracks(s.tracks, desim.file_stamp(s.tracks))
    for name, log in logs.items():
        world.add(desim.Node(name, mobility=desim.Track(log.times_s, log.positions_m), **radio(s)))
    world.notes += dict.fromkeys(note for log in logs.values() for note in log.notes)
    world.duration_s = s.duration_s or float(max(log.times_s[-1] for log in logs.values()))
    if s.ferries:
        places_m = np.vstack([log.positions_m for log in logs.values()])
        (west, south, _), middle, (east, north, _) = np.quantile(
            places_m, [0.25, 0.5, 0.75], axis=0
        )
        corners = {
            "SW": (west, south),
            "SE": (east, south),
            "NE": (east, north),
            "NW": (west, north),
        }
        add_ferries(world, s, s.ferries, tuple(middle), corners)
    return list(logs)


def add_district(
    world: desim.World, s: Settings, rng: np.random.Generator
) -> tuple[list[str], tuple[str, ...]]:
    """The invented district. Returns the names of its villagers, and of the satellites."""
    world.duration_s = s.duration_s or 21_600.0
    world.notes.append("the district is invented; give your own nodes with --set tracks=FILE")
    angles = (np.arange(s.villages) + rng.uniform(-0.3, 0.3, s.villages)) * math.tau / s.villages
    centres_m = s.distance_m * rng.uniform(0.6, 1.4, s.villages) * [np.cos(angles), np.sin(angles)]
    villages = {f"village{n + 1}": (x_m, y_m) for n, (x_m, y_m) in enumerate(centres_m.T.tolist())}
    half_m = s.village_m / 2
    for village, (x_m, y_m) in villages.items():
        bounds_m = x_m - half_m, y_m - half_m, x_m + half_m, y_m + half_m
        for n in range(s.villagers):
            walk = desim.RandomWaypoint(rng, bounds_m, pause_s=120)
            world.add(desim.User(f"{village}-{n + 1}", mobility=walk, **radio(s)))
    villagers = list(world.nodes)
    for n in range(s.couriers):
        ends_m = centres_m.T[[2 * n % s.villages, (2 * n + 1) % s.villages]]
        leg_s = max(60.0, math.dist(*ends_m) / s.courier_m_s)
        legs = np.arange(int(world.duration_s / leg_s) + 3)
        track = desim.Track((legs - rng.random()) * leg_s, ends_m[legs % 2])
        world.add(desim.User(f"courier{n + 1}", mobility=track, **radio(s)))
    add_ferries(world, s, 2 if s.ferries is None else s.ferries, GATEWAY, villages)

    gateway = world.add(desim.BaseStation("gateway", mobility=desim.Fixed(*GATEWAY), **radio(s)))
    dish = replace(desim.BUDGETS[s.budget], fading=desim.Rician(s.rician_k_db))
    gateway.add_radio("dish", dish, "sky", transmit_w=s.transmit_w)
    leo_access.add_satellites(world, s, s.lat, s.lon, world.duration_s)
    satellites = [node for node in world.nodes.values() if isinstance(node, desim.Satellite)]
    for satellite in satellites:
        satellite.band = "sky"
    return villagers, tuple(satellite.name for satellite in satellites)


def add_ferries(
    world: desim.World, s: Settings, count: int, home: Any, stops: dict[str, Any]
) -> None:
    """Ferries that share out the stops."""
    above = [(place, (x_m, y_m, home[2] + FERRY_HEIGHT_M)) for place, (x_m, y_m) in stops.items()]
    for n in range(count):
        world.add(Ferry(f"ferry{n + 1}", s, home, dict(above[n % len(above) :: count])))


def random_messages(
    s: Settings,
    walkers: list[str],
    outside: tuple[str, ...],
    end_s: float,
    rng: np.random.Generator,
) -> desim.MessageLog:
    """A Poisson stream from random walkers, each to another one or to any of `outside`."""
    if end_s / s.interval_s > 3e6 or len(walkers) < 2:
        raise desim.InputError("random messages need two nodes, and are limited to 3,000,000 a run")
    count = rng.poisson(end_s / s.interval_s)
    sources = rng.integers(len(walkers), size=count)
    others = (sources + rng.integers(1, len(walkers), count)) % len(walkers)
    leaves = rng.random(count) < s.outside_share * bool(outside)
    return desim.MessageLog(
        times_s=np.sort(rng.uniform(0, end_s, count)),
        sources=[walkers[n] for n in sources],
        destinations=[
            outside if out else (walkers[n],) for n, out in zip(others, leaves, strict=True)
        ],
        mbit=np.full(count, s.message_mbit),
        within_s=np.full(count, s.life_s or math.inf),
        priority=np.zeros(count),
        notes=("the messages are random; give your own with --set messages=FILE",) * bool(s.tracks),
    )


@lru_cache(2)  # every run builds its world anew
def _read_tracks(path: Path, _: object) -> dict[str, desim.TrackLog]:
    return desim.read_tracks(path)


@lru_cache(2)
def _read_messages(s: Settings, _: object, nodes: tuple[str, ...]) -> desim.MessageLog:
    assert s.messages and s.tracks
    first = next(iter(_read_tracks(s.tracks, desim.file_stamp(s.tracks)).values()))
    usual: dict[str, Any] = {"mbit": s.message_mbit, "within_s": s.life_s or math.inf}
    return desim.read_messages(s.messages, nodes, origin_s=first.origin_s, **usual)


scenario = desim.Scenario(Settings, build, runs=5)

if __name__ == "__main__":
    desim.main(scenario)
