"""The settings of a list of towers, and of a day on which they fail."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from desim.core.errors import InputError
from desim.core.settings import Settings, file_stamp, setting
from desim.core.units import Array
from desim.field.settings import FlightSettings
from desim.field.site_settings import SiteSettings
from desim.formats.sites import SiteList
from desim.formats.towers import TowerList, read_towers

_READER = "range_m status_column name_column lat_column lon_column operator encoding crs layer"
_KEYWORDS = (
    r"\b((status|name|lat|lon)_column|(?<=set )(encoding|crs|layer)|(encoding|crs|layer)(?==))"
)
_FILLERS = {  # the setting for each figure, and its words
    "height_m": ("mast_m", "a height of {:g} m"),
    "power_dbm": ("tower_power_dbm", "a power of {:g} dBm"),
    "carrier_ghz": ("tower_carrier_ghz", "a carrier of {:g} GHz"),
    "backup_h": ("backup_h", "{:g} h of backup"),
}
_BORDER_M = 3_000.0  # of ground that is read round the sites and the towers


class TowerSettings(Settings):
    """A file of towers, and what to take where it is silent."""

    towers: Path | None = setting(None, "a table or a map of the towers, or OpenCelliD's file")
    tower_status_column: str | None = setting(None, "the column that says up, backup or down")
    tower_name_column: str | None = setting(None, "the column of names, if it cannot be told")
    tower_lat_column: str | None = setting(None, "the column of latitudes")
    tower_lon_column: str | None = setting(None, "the column of longitudes")
    tower_encoding: str | None = setting(None, "the file's encoding, if it is not UTF-8")
    tower_crs: str | None = setting(None, "the system of projected coordinates")
    tower_layer: str | None = setting(None, "the sheet or layer that holds the towers")
    tower_operator: int | None = setting(None, "OpenCelliD: the net to keep; none: all as one")
    tower_range_m: float = setting(20e3, "towers further from every site are left out", 1, 2e5)

    tower_status: Literal["up", "backup", "down"] = setting("backup", "if no column gives it")
    mast_m: float = setting(30.0, "a tower's height, if no column gives it", 2, 1000)
    tower_power_dbm: float = setting(46.0, "its transmit power", 0, 70)
    tower_carrier_ghz: float = setting(0.8, "its carrier", 0.03, 100)
    backup_h: float = setting(4.0, "how long its battery lasts", 0, 10_000)

    def make_towers(self, sites: SiteList) -> TowerList:
        """The towers near the sites. Settings fill the blanks, and `assumed` says which."""
        options = {name: getattr(self, f"tower_{name}") for name in _READER.split()}
        towers = _read(self.towers, file_stamp(self.towers), near=sites, **options)
        filled: dict[str, Any] = {}
        assumed = []
        if not any(towers.status):
            status = self.tower_status
            filled["status"] = (status,) * len(towers.names)
            assumed.append(f"the status {status} for all towers (tower_status={status})")
        for figure, (name, words) in _FILLERS.items():
            given = getattr(towers, figure)
            value = getattr(self, name)
            filled[figure] = np.nan_to_num(given, nan=value)
            if blanks := np.isnan(given).sum():
                count = f"{blanks} of {len(given)} towers"
                assumed.append(f"{words.format(value)} for {count} ({name}={value:g})")
        return replace(towers, assumed=tuple(assumed), **filled)


class CoverageSettings(FlightSettings, SiteSettings, TowerSettings):
    """The link to a phone, and the cells that can be brought in."""

    elevation: Path | Literal["flat"] | None = setting(
        None, "a raster, a folder of tiles, or flat; none: taken to be level"
    )
    altitude_m: float = setting(100.0, "how high to fly, unless the ceiling is lower", 1, 1e4)
    duration_h: float = setting(24.0, "how long to look ahead", 0.01, 1000)
    map_cells: int = setting(250_000, "about how many cells coverage.tif has", 100, 4_000_000)

    surroundings: Literal["rural", "urban"] = setting("rural", "which model of TR 38.901")
    open_ground: bool = setting(False, "true: no buildings or trees stand round the phones")
    phone_dbm: float = setting(23.0, "a phone's transmit power", -50, 70)
    phone_needs_dbm: float = setting(-100.0, "the weakest signal that a phone can use", -200, 0)
    cell_needs_dbm: float = setting(-120.0, "the weakest that a cell can hear", -200, 0)
    spare_db: float = setting(8.0, "kept in hand for fading and the body", 0, 100)
    tower_gain_dbi: float = setting(15.0, "the antenna of a tower or a truck", -20, 50)

    uavs: int = setting(2, "flying cells", 0, 100)
    trucks: int = setting(1, "cells on wheels, with a tower's radio", 0, 100)
    setup_h: float = setting(0.0, "until their crews are in place", 0, 1000)
    cell_backhaul: Literal["satellite", "tower"] = setting("satellite", "what feeds them")
    truck_mast_m: float = setting(15.0, "the height of a truck's antenna", 2, 100)
    uav_power_dbm: float = setting(36.0, "a flying cell's transmit power", 0, 70)
    uav_gain_dbi: float = setting(5.0, "its antenna", -20, 50)
    uav_radio_w: float = setting(50.0, "what it draws from the drone's battery", 0, 1e4)
    drones_per_cell: int = setting(1, "2 or more take turns, which closes the gaps", 1, 10)
    reserve: float = setting(0.2, "the share of the battery left at each landing", 0, 0.95)
    swap_s: float = setting(300.0, "the time that a battery swap takes", 0, 1e6)

    def _bounds_m(self, xy_m: Array) -> tuple[float, ...]:
        """Radio paths need all the ground between the places, however far a drone can fly."""
        return *xy_m.min(axis=1) - _BORDER_M, *xy_m.max(axis=1) + _BORDER_M


@lru_cache(4)  # every run builds its world anew
def _read(path: Path, _stamp: object, **options: Any) -> TowerList:
    try:
        return read_towers(path, **options)
    except InputError as error:  # the reader names its keywords, whose settings begin with tower_
        raise InputError(re.sub(_KEYWORDS, r"tower_\g<0>", str(error))) from None
