"""A day on which towers fail and new cells come in, as a world."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from desim.core.records import Table
from desim.core.settings import file_stamp
from desim.core.units import Array
from desim.coverage.answers import answers
from desim.coverage.maps import Maps
from desim.coverage.nodes import Cell, FlyingCell, Tower
from desim.coverage.placement import Placement
from desim.coverage.region import Region
from desim.coverage.settings import CoverageSettings
from desim.kernel.clock import Life
from desim.kernel.node import Node
from desim.messages.world import World

_TURNS = "", *"bcdefghij"  # end the names of a spot's drones


class Phones(Node):
    """All the people at the sites. It logs who has service whenever a cell comes or goes."""

    role = "user"
    world: CoverageDay

    def run(self) -> Life:
        self.log: dict[float, Array] = {}  # by the hour: the sites that towers serve, and any cell
        people = self.world.region.sites.people
        for cell in self.world.cells:
            cell.watchers[self._notice] = None
        while True:
            served = self.log[round(self.now / 3600, 9)] = np.zeros((2, len(people)), bool)
            for cell in self.world.cells:
                if cell.is_serving:
                    margins_db = cell.antenna.margins_db
                    served[int(cell.role != "tower") :] |= margins_db > max(0, cell.extra_loss_db)
            self.record("people_served", people @ served[1])
            self._change = self.world.env.event()
            yield self._change

    def _notice(self, _: object, attribute: str) -> None:
        """Count again, once for all the changes of this instant."""
        if attribute != "mobility" and not self._change.triggered:
            self._change.succeed()


class CoverageDay(World):
    """The towers of the settings, and their flying cells and trucks at the best spots.

    Its nodes are named as the towers are, and `truck1`, `uav1` and so on.
    """

    def __init__(self, s: CoverageSettings) -> None:
        super().__init__(duration_s=s.duration_h * 3600)
        files = s.sites, s.towers, s.elevation if s.elevation != "flat" else None, s.no_fly
        region, placement, maps = _plan(s, *map(file_stamp, files))
        self.region = region
        self._reached = region.reach(placement.spots)
        self.cells: list[Cell] = []
        for spot in placement.spots:
            if spot.hover_s:
                turns = _TURNS[: s.drones_per_cell]
                self.cells += (FlyingCell(spot.name + turn, spot, placement) for turn in turns)
            else:
                self.cells.append(Cell(spot.name, spot))
        self.cells += map(Tower, region.masts)
        for cell in self.cells:
            self.add(cell)
        self._phones = self.add(Phones("phones"))  # last, so that it counts once all have started

        people = region.sites.people
        had = people * region.had_service
        self.add_metric("person_hours_lost", lambda _: had @ self._lost_h(), True, headline=True)
        self.add_metric("people_covered", lambda _: people @ self._served_h() / s.duration_h)
        self.notes += region.notes
        self.tables |= maps.tables
        self.answer = partial(answers, region, placement)
        self.export = maps.files

    def more_tables(self, run: int, policy: str) -> dict[str, Callable[[], Table]]:
        return super().more_tables(run, policy) | {"service": self._service}

    def track_with_ground(self, track: Array) -> Array:
        ground = self.region.airspace.ground
        return ground.beneath(track) if ground else track

    def _served_h(self) -> Array:
        log = self._phones.log
        spans_h = np.diff([*log, self.duration_s / 3600])
        return np.asarray(spans_h @ np.array([*log.values()])[:, 1])

    def _lost_h(self) -> Array:
        return abs(self.duration_s / 3600 - self._served_h()).round(6)

    def _service(self) -> Table:
        region = self.region
        log = self._phones.log
        by_towers = np.array([*log.values()])[:, 0]
        goes_dark = region.had_service & ~by_towers.all(axis=0)
        return {
            "place": region.names,
            "people": region.sites.people,
            "covered_before": region.had_service,
            "covered_after": by_towers[0],
            "covered_restored": by_towers[0] | self._reached,
            "covered_at_end": by_towers[-1] | self._reached,
            "dark_h": np.where(goes_dark, np.take([*log], by_towers.argmin(axis=0)), np.nan),
            "hours_lost": self._lost_h(),
        }


@lru_cache(2)  # every run builds its world anew
def _plan(s: CoverageSettings, *_stamps: object) -> tuple[Region, Placement, Maps]:
    region = Region(s)
    placement = Placement(region)
    return region, placement, Maps(region, placement)
