"""The sites, the towers and the ground between them: who is in reach of which antenna."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import repeat
from math import inf
from pathlib import Path

import numpy as np

from desim.core.errors import InputError
from desim.core.names import listed, unique
from desim.core.units import Array, Point, Position
from desim.coverage.channels import MacroCell
from desim.coverage.settings import CoverageSettings
from desim.coverage.terrain import PHONE_M, terrain_loss_db
from desim.models.places.elevation import Elevation
from desim.models.places.geodesy import LocalMap, central_site

MAX_SIDE_M = 300e3  # the grid of a larger area would be too coarse to hold its ridges

_SAMPLE = {name: Path(__file__).with_name("sample") / f"{name}.csv" for name in ("sites", "towers")}


@dataclass(eq=False)
class Antenna:
    """The radio of a tower, a truck or a flying cell."""

    region: Region
    name: str
    x_m: float
    y_m: float
    height_m: float  # above the ground
    power_dbm: float
    carrier_ghz: float
    gain_dbi: float
    status: str = "up"  # or backup, or down
    backup_h: float = inf
    relay: Antenna | None = None  # the tower that feeds it, if it has no backhaul of its own
    site: str = ""  # where the crew of a new cell stands, unless it is beneath its drone
    pad: Point = 0, 0  # the same, on the map
    hover_s: float = 0  # how long a flying cell stays on one battery

    @cached_property
    def position(self) -> Position:
        """Where it is on the map."""
        return self.region.airspace.above_ground(self.x_m, self.y_m, self.height_m)

    @cached_property
    def margins_db(self) -> Array:
        """What the link to each site has to spare. 0 is no service."""
        return self.margins_at_db(self.region.phones)

    def margins_at_db(self, phones: Array, sweep: bool = False, aloft: bool = False) -> Array:
        """The same for columns of x, y and z. What is `aloft` is clear of buildings and trees."""
        s = self.region.settings
        downlink_db = self.power_dbm - s.phone_needs_dbm
        uplink_db = s.phone_dbm - s.cell_needs_dbm
        budget_db = min(downlink_db, uplink_db) + self.gain_dbi - s.spare_db
        is_open = s.open_ground or aloft
        model = MacroCell(1, self.carrier_ghz, 1, self.height_m, s.surroundings, is_open)
        margins_db = budget_db - model.loss_db(np.hypot(phones[0] - self.x_m, phones[1] - self.y_m))
        is_near = margins_db > 0  # the ground only adds loss
        margins_db[is_near] -= terrain_loss_db(
            self.region.airspace, self.position, phones[:, is_near], self.carrier_ghz, sweep
        )
        return margins_db.clip(0)

    @cached_property
    def chain(self) -> list[Antenna]:
        """All that it needs to work: itself, its relay, that one's relay and so on."""
        chain = [self]
        while relay := chain[-1].relay:
            if relay in chain:
                raise InputError(f"the backhaul of {relay.name} leads back to it; give one its own")
            chain.append(relay)
        return chain

    def lasts_h(self, mended: Antenna | None = None) -> float:
        """How long it has both power and backhaul that day, if the tower `mended` never fails."""
        failing = (link for link in self.chain if link.status != "up" and link is not mended)
        powers_h = (link.backup_h * (link.status == "backup") for link in failing)
        return min([self.region.settings.duration_h, *powers_h])


class Region:
    """Reads the files that the settings name, or else an invented sample."""

    def __init__(self, s: CoverageSettings) -> None:
        is_sample = s.sites is None
        if is_sample != (s.towers is None):
            raise InputError("give both sites=FILE and towers=FILE, or neither for a sample")
        if s.priority_column:
            raise InputError("cells are placed by head count alone; leave out priority_column")
        self.settings = s = s.model_copy(update=_SAMPLE) if is_sample else s
        self.sites = sites = s.read_sites()
        self.names = np.array(unique(sites.names), object)
        self.towers = towers = s.make_towers(sites)
        centre = central_site(sites.lat, sites.lon)
        self.land = LocalMap(sites.lat[centre], sites.lon[centre])
        tower_xy_m = self.land.to_xy(towers.lat, towers.lon)
        site_xy_m = self.land.to_xy(sites.lat, sites.lon)
        self.xy_m = np.c_[site_xy_m, tower_xy_m]
        if (side_m := np.ptp(self.xy_m, axis=1).max()) > MAX_SIDE_M:
            raise InputError(
                f"the sites and towers span {side_m / 1e3:,.0f} km, past the limit of "
                f"{MAX_SIDE_M / 1e3:g}; check their coordinates, or take a district at a time"
            )
        # radius_m counts from each drone's own pad, and not from the map's origin.
        self.airspace = s.model_copy(update={"radius_m": None}).make_airspace(self.land, self.xy_m)
        self.notes = [*sites.notes, *towers.notes, *self.airspace.notes]
        if is_sample:
            self.notes.append("an invented sample; give yours with --set sites=FILE towers=FILE")
            self.airspace = replace(self.airspace, elevation=self.airspace.elevation or _hills())
        is_unknown = np.isnan(self.airspace.ground_m(*self.xy_m))
        if off_the_map := listed(np.r_[self.names, towers.names][is_unknown]):
            raise InputError(
                f"{s.elevation} has no ground under {off_the_map}; add the tiles that hold them, "
                "or leave them out (a smaller tower_range_m drops far towers)"
            )
        self.phones = self.phones_at(*site_xy_m)

        radios = towers.height_m, towers.power_dbm, towers.carrier_ghz, repeat(s.tower_gain_dbi)
        rows = zip(towers.names, *tower_xy_m, *radios, towers.status, towers.backup_h, strict=False)
        self.masts = [Antenna(self, *row) for row in rows]
        for mast, relay in zip(self.masts, towers.backhaul, strict=True):
            mast.relay = self.masts[towers.names.index(relay)] if relay else None
        self.had_service = self.reach(self.masts)
        self.dark_h = self.served_until_h(self.masts)

    def phones_at(self, x_m: Array, y_m: Array) -> Array:
        """Columns of x, y and z, for phones at these places."""
        return np.array([x_m, y_m, self.airspace.ground_m(x_m, y_m) + PHONE_M])

    def reach(self, antennas: Iterable[Antenna]) -> Array:
        """Which sites any of these antennas reaches."""
        return sum((antenna.margins_db for antenna in antennas), 0 * self.sites.lat) > 0

    def served_until_h(self, masts: Iterable[Antenna], mended: Antenna | None = None) -> Array:
        """When the last of these towers leaves each site, or else the day ends."""
        return np.max([mast.lasts_h(mended) * (mast.margins_db > 0) for mast in masts], axis=0)


@cache
def _hills() -> Elevation:
    return Elevation.of(
        lambda x_m, y_m: (
            220 + 90 * np.sin(x_m / 1900 + np.sin(y_m / 2900)) + 70 * np.sin(y_m / 1500)
        ),
        (-15e3, -15e3, 15e3, 15e3),
    )
