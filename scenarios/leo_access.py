"""A user picks among the satellites of a real constellation as they rise and set."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

import desim
from desim import setting
from desim.core.units import Array

IRIDIUM = {  # the size and shape of Iridium
    "walker_satellites": 66,
    "walker_planes": 6,
    "walker_altitude_km": 780.0,
    "walker_inclination_deg": 86.4,
}


class SkySettings(desim.Settings):
    """The constellation and its links."""

    orbits: Path | None = setting(None, "a TLE or OMM file; none: a Walker constellation")
    start: datetime | None = setting(
        None, "in UTC, unless it has an offset; none: the elements' epoch"
    )
    mask_deg: float = setting(10.0, "the lowest usable elevation", 0, 89)
    walker_satellites: int = setting(288, "the Walker constellation's size", 1, 20_000)
    walker_planes: int = setting(12, "its planes", 1, 20_000)
    walker_altitude_km: float = setting(600.0, "its height", 160, 40_000)
    walker_inclination_deg: float = setting(53.0, "its inclination", 0, 180)
    budget: Literal["handheld", "dish"] = setting("handheld", "3GPP TR 38.821's case 9 or case 6")
    rician_k_db: float = setting(10.0, "the Rician factor of the links", -50, 40)


class Settings(SkySettings):
    """The users, and how long they choose."""

    lat: float = setting(37.05, "the user's latitude", -90, 90)
    lon: float = setting(136.96, "the user's longitude", -180, 180)
    users: int = setting(1, "users at that place", 1, 10_000)
    slots: int = setting(3600, "slots in a run", 1, 10_000_000)
    slot_s: float = setting(1.0, "the length of a slot", 0.001, 3600)
    handover_s: float = setting(0.0, "the part of a slot that a change of satellite costs", 0, 3600)
    reward_cap: float = setting(4.0, "the rate at which a reward is certain", 0.001, 1e6)
    epsilon: float = setting(0.1, "how often epsilon_greedy explores", 0, 1)
    exploration: float = setting(2.0, "the c of ucb's bonus √(c ln t / pulls)", 1e-6, 1e6)


def build(s: Settings) -> desim.Network:
    """The users, and every satellite that rises over them."""
    names = ["user"] if s.users == 1 else [f"user{n + 1}" for n in range(s.users)]
    network = desim.Network(
        map(desim.User, names),
        slots=s.slots,
        slot_s=s.slot_s,
        reward_cap=s.reward_cap,
        handover_s=s.handover_s,
    )
    duration_s = s.slots * s.slot_s
    if not add_satellites(network, s, s.lat, s.lon, duration_s):
        raise desim.InputError(
            f"no satellite rises above mask_deg={s.mask_deg:g} in {duration_s:g} s; "
            "raise slots, or change start, lat or lon"
        )
    network.add_policies(
        desim.selection_policies(s.epsilon, s.exploration) | desim.tracking_policies()
    )
    return network


def add_satellites(
    system: desim.World, s: SkySettings, lat: float, lon: float, duration_s: float
) -> int:
    """Add each satellite that rises, and the table of passes. Returns how many there are."""
    walker = s.walker_satellites, s.walker_planes, s.walker_altitude_km, s.walker_inclination_deg
    source = s.orbits or walker
    stamp = desim.file_stamp(s.orbits)
    sky, tables, notes = _look_up(source, stamp, s.start, lat, lon, duration_s, s.mask_deg)
    channel = replace(desim.BUDGETS[s.budget], fading=desim.Rician(s.rician_k_db))
    for name, orbit, passes in sky:
        system.add(desim.Satellite(name, mobility=orbit, channel=channel, passes=passes))
    system.notes += notes
    system.tables |= tables
    return len(sky)


@lru_cache(8)  # every run builds its nodes anew
def _look_up(
    source: Path | tuple[int, int, float, float],
    _stamp: object,  # so that a file is read again once it has changed
    start: datetime | None,
    lat: float,
    lon: float,
    duration_s: float,
    mask_deg: float,
) -> tuple[desim.Sky, dict[str, dict[str, Array]], list[str]]:
    """The satellites that rise, with their table and the notes for the user."""
    constellation = desim.read_orbits(source) if isinstance(source, Path) else desim.walker(*source)
    start = start or constellation.epoch
    start = start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)
    sky = desim.sky(constellation, lat, lon, start, duration_s, mask_deg)
    risen = (
        f"{len(sky)} of {len(constellation.names)} satellites pass over {lat:.2f}, {lon:.2f} "
        f"in the {duration_s:,.0f} s from {start:%Y-%m-%d %H:%M:%S} UTC"
    )
    tables = {"passes": _pass_table(sky, start, duration_s)} if sky else {}
    return sky, tables, [*sky.notes, risen]


def _pass_table(sky: desim.Sky, start: datetime, duration_s: float) -> dict[str, Array]:
    rows = sorted((one, seen.name) for seen in sky for one in seen.passes)
    rise_s, set_s, peak_deg = np.array([one for one, _ in rows]).T
    rises = [f"{start + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}" for seconds in rise_s]
    was_up = rise_s == 0
    stays_up = set_s == duration_s
    cut_off = np.select([was_up & stays_up, was_up, stays_up], ["both", "start", "end"], "")
    return {
        "satellite": np.array([name for _, name in rows], object),
        "rise_s": rise_s,
        "set_s": set_s,
        "peak_deg": peak_deg,
        "rise_utc": np.array(rises, object),
        "cut_off": cut_off.astype(object),
    }


scenario = desim.Scenario(Settings, build, shared=True)

if __name__ == "__main__":
    desim.main(scenario)
