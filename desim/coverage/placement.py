"""Where flying cells and trucks bring back the most people: a maximal covering problem."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import dist, inf
from typing import Any

import numpy as np
from scipy import optimize, sparse

from desim.core.units import Array, Point
from desim.coverage.region import Antenna, Region
from desim.flight.graph import ClusterGraph
from desim.flight.travel_costs import TravelCosts
from desim.models.energy import Battery

_MOST_SPOTS = 400  # that are tried of each kind: at sites, over them and round them
_RING_M = np.outer([1e3, 2e3, 3e3], np.exp(0.25j * np.pi * np.arange(8))).ravel()  # east + north·j
_LEAST_HOVER_S = 300.0
_MOST_BRANCHES = 100  # unlike a time limit, it gives the same answer on every machine


class Placement:
    """The best `spots` among those `tried`. At most `gap` of the greatest gain is missing."""

    def __init__(self, region: Region) -> None:
        s = region.settings
        self._region = region
        drone = replace(s.make_drone(), altitude_m=min(s.altitude_m, s.ceiling_m))
        capacity_j = drone.airframe.battery_wh * 3600
        self.battery = Battery(capacity_j, reserve_j=s.reserve * capacity_j)
        graph = ClusterGraph.of([""], [(0, 0)])  # on a complete graph, routes join any points
        self.flights = TravelCosts(graph, drone, (0, 0), s.uav_radio_w, region.airspace)

        # A site counts by its person-hours without service, also if it had none before: that is
        # only the model's estimate, and no reason to pass people over.
        hours = (s.duration_h - region.dark_h.clip(s.setup_h)).clip(0)
        need = region.sites.people * hours
        self.tried = [
            spot
            for spot in self._spots(_thinned(region.phones[:2], need))
            if need @ spot.margins_db and self._find_backhaul(spot)
        ]
        self.spots, self.gap = cover_most(self.tried, need, s.trucks, s.uavs)
        counts = Counter[str]()
        for spot in self.spots:
            counts[spot.name] += 1
            spot.name += str(counts[spot.name])

    def _spots(self, sites: Array) -> Iterator[Antenna]:
        """Trucks at the sites, and drones over them and the high ground round them."""
        region = self._region
        s = region.settings
        at_m = region.phones[:2, sites]
        around_m = (at_m[..., None] + [[_RING_M.real], [_RING_M.imag]]).reshape(2, -1)
        high = _thinned(around_m, region.airspace.ground_m(*around_m))
        points: Iterator[Point] = map(tuple, np.c_[at_m, around_m[:, high]].T.tolist())
        for point, index in zip(points, np.r_[sites, sites[high // len(_RING_M)]], strict=True):
            site = region.names[index]
            pad = tuple(region.phones[:2, index].tolist())
            if s.trucks and point == pad:
                radio = s.truck_mast_m, s.tower_power_dbm, s.tower_carrier_ghz, s.tower_gain_dbi
                yield Antenna(region, "truck", *point, *radio, site=site)
            if s.uavs and not region.airspace.is_open(*pad):
                site, pad = "", point
            if s.uavs and (hover_s := self._hover_s(pad, point)) >= _LEAST_HOVER_S:
                height_m = self.flights.over(point)[2] - self.flights.ground_m(point)
                radio = height_m, s.uav_power_dbm, s.tower_carrier_ghz, s.uav_gain_dbi
                yield Antenna(region, "uav", *point, *radio, site=site, pad=pad, hover_s=hover_s)

    def _hover_s(self, pad: Point, point: Point) -> float:
        """How long a drone can stay at `point`, and still land with its reserve."""
        flights = self.flights
        is_open = self._region.airspace.is_open(*point)
        if not is_open or dist(pad, point) > (self._region.settings.radius_m or inf):
            return 0.0
        trip = flights.climb, flights.leg(pad, point), flights.leg(point, pad), flights.descent
        left_j = self.battery.usable_j - sum(part.joules for part in trip)
        return float(left_j / flights.hover(1).joules)

    def _find_backhaul(self, antenna: Antenna) -> bool:
        """A cell has a satellite's, or else needs a link to a tower that lasts the day."""
        s = self._region.settings
        if s.cell_backhaul == "satellite":
            return True
        masts = [mast for mast in self._region.masts if mast.lasts_h() == s.duration_h]
        tops = np.reshape([mast.position for mast in masts], (-1, 3)).T
        margins_db = antenna.margins_at_db(tops, aloft=True)
        if margins_db.any():
            antenna.relay = masts[margins_db.argmax()]
        return bool(antenna.relay)


def cover_most(
    spots: list[Antenna], need: Array, trucks: int, uavs: int
) -> tuple[list[Antenna], float]:
    """The spots that meet the most `need`, and the share of the optimum that may be missing."""
    if not spots:
        return [], 0
    covers = np.array([spot.margins_db[need > 0] > 0 for spot in spots])
    hover_s = np.array([spot.hover_s for spot in spots])
    # Sites that the same spots reach count as one group, which is served only if one is chosen.
    groups, group = np.unique(covers.T, axis=0, return_inverse=True)
    gains = np.bincount(group, need[need > 0])
    fleet = np.array([hover_s == 0, hover_s > 0], float)
    rows: Any = [[-1.0 * sparse.csr_array(groups), sparse.eye_array(len(gains))], [fleet, None]]
    # Of equal choices take the fewest cells, and leave the least need to drones' gaps in service.
    costs = 1 + fleet[1] * (groups.T @ gains) / gains.sum() * _LEAST_HOVER_S / hover_s.clip(1)
    solution: Any = optimize.milp(
        np.r_[0.1 * costs, -1e9 * gains / gains.max()],
        integrality=np.repeat([1, 0], [len(spots), len(gains)]),
        bounds=optimize.Bounds(0, 1),
        constraints=(sparse.block_array(rows), -inf, np.r_[0 * gains, trucks, uavs]),
        options={"node_limit": _MOST_BRANCHES, "mip_rel_gap": 0},
    )
    chosen = [spot for spot, share in zip(spots, solution.x, strict=False) if share > 0.5]
    return chosen, 1 - solution.fun / solution.mip_dual_bound


def _thinned(xy_m: Array, scores: Array) -> Array:
    """The indices of all places or, if they are too many, of the best in each square of a grid."""
    kept = best_first = np.argsort(-scores, kind="stable")
    side_m = 50.0
    while len(kept) > _MOST_SPOTS:
        kept = best_first[np.unique(xy_m[:, best_first] // side_m, axis=1, return_index=True)[1]]
        side_m *= 1.2
    return kept
