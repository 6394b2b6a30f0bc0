"""Airspace that drones must keep out of."""

import math
from dataclasses import dataclass

from shapely import Polygon


@dataclass(frozen=True)
class Zone:
    """An outline on the local map, closed from `floor_m` above the ground up to `top_m`."""

    name: str
    outline: Polygon  # in metres east and north; it may have holes
    floor_m: float = 0.0
    top_m: float = math.inf


@dataclass(frozen=True)
class ZoneList:
    """The zones of one file. The parts of a zone in several pieces share its name."""

    zones: tuple[Zone, ...]
    notes: tuple[str, ...] = ()  # warnings to show to the user
