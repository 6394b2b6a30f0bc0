"""What a fleet of UAV base stations has learnt of where people are, and what each place adds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from desim.core.errors import InputError, require
from desim.core.units import Array, Position, from_db
from desim.models.mobility.movement import Bounds, require_bounds
from desim.models.radio.channels import Channel, Path

MOST_PLACES_A_SIDE = 25
CELLS_PER_PLACE = 2  # along each side, since people are mapped more finely than UAVs are placed
FAINTEST = 1e-6  # of the SNR that covers; less would overflow single precision
NOVELTY = 10.0  # a cell that has never been heard counts as this many average ones


@dataclass(frozen=True, eq=False)
class CrowdMap:
    """A square grid of places to hover, and the people that have been heard on the ground below.

    A UAV hears the people whom it could cover if it were alone. All of this goes by the mean SNR
    of `channel`, so give the channel that a planner would know, without its shadows. A count goes
    stale over `memory_s`.
    """

    bounds_m: Bounds
    channel: Channel
    altitude_m: float = 120.0
    places_a_side: int = 7
    coverage_db: float = 0.0
    memory_s: float = 1800.0

    def __post_init__(self) -> None:
        require_bounds(self.bounds_m)
        require("altitude_m", self.altitude_m, 1, 1e5)
        require("coverage_db", self.coverage_db, -60, 60)
        require("memory_s", self.memory_s, 1e-3)
        if self.places_a_side not in range(1, MOST_PLACES_A_SIDE + 1):
            raise InputError(f"places_a_side must be a whole number from 1 to {MOST_PLACES_A_SIDE}")

    @cached_property
    def places(self) -> dict[str, Position]:
        """The places by name: A1 is in the south-west, and B1 is east of it."""
        side = int(self.places_a_side)
        return {
            f"{chr(ord('A') + number % side)}{number // side + 1}": (x_m, y_m, z_m)
            for number, (x_m, y_m, z_m) in enumerate(self.places_m.T.tolist())
        }

    @cached_property
    def places_m(self) -> Array:
        """The places in that order, as three rows: east, north and up."""
        return self._grid_m(int(self.places_a_side), self.altitude_m)

    def count(self, people_m: Array) -> Array:
        """How many people, a row each, are in each cell. Any outside count for the nearest."""
        corners_m = np.reshape(self.bounds_m, (2, 2))
        shares = (people_m[:, :2] - corners_m[0]) / (corners_m[1] - corners_m[0])
        side = self._cells_a_side
        columns, rows = (shares * side).clip(0, side - 1).astype(int).T
        return np.bincount(rows * side + columns, minlength=side**2)

    def listen(self, place: int, people: Array, now_s: float) -> None:
        """Note the count of `people` in each cell that can be heard from a place."""
        is_heard = self._margins[place] >= 1
        np.copyto(self._people, people, where=is_heard)
        np.copyto(self._heard_s, now_s, where=is_heard)

    def expected_people(self, now_s: float) -> Array:
        """A hopeful count for each cell. An old count fades to the average of all."""
        is_known = self._heard_s > -np.inf
        average = (self._people.sum() + 1) / max(1, np.count_nonzero(is_known))
        freshness = np.exp((self._heard_s - now_s) / self.memory_s)
        remembered = average + freshness * (self._people - average)
        return np.asarray(np.where(is_known, remembered, NOVELTY * average))

    def gains(self, people: Array, others: Sequence[int], places: int | slice = np.s_[:]) -> Array:
        """How many more people a UAV covers from each place, beside UAVs at the `others`.

        It is negative where the UAV's interference costs more people than its signal gains.
        """
        theirs = self._margins[list(others)]
        strongest = theirs.max(axis=0, initial=FAINTEST)
        threshold = np.float32(from_db(self.coverage_db))
        background = 1 + threshold * np.maximum(theirs.sum(axis=0) - strongest, 0)
        own = self._margins[places]
        weaker = np.minimum(own, strongest)
        covered = _covered(np.maximum(own, strongest), background + threshold * weaker)
        weights = people.astype(np.float32)
        return np.asarray(covered @ weights - _covered(strongest, background) @ weights)

    @property
    def _cells_a_side(self) -> int:
        return CELLS_PER_PLACE * int(self.places_a_side)

    @cached_property
    def _margins(self) -> Array:
        """The mean SNR from each place to each cell, over the least that covers."""
        cells_m = self._grid_m(self._cells_a_side, 0.0)
        path = Path.between(self.places_m[:, :, None], cells_m[:, None, :], 0.0)
        snr = np.broadcast_to(self.channel.mean_snr(path), path.ground_m.shape)
        return np.asarray(np.clip(snr / from_db(self.coverage_db), FAINTEST, 1e9), np.float32)

    @cached_property
    def _people(self) -> Array:
        return np.zeros(self._cells_a_side**2)

    @cached_property
    def _heard_s(self) -> Array:
        return np.full(self._cells_a_side**2, -np.inf)

    def _grid_m(self, side: int, z_m: float) -> Array:
        """The centres of equal cells, row by row from the south-west."""
        west_m, south_m, east_m, north_m = self.bounds_m
        rows, columns = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
        x_m = west_m + columns * (east_m - west_m)
        y_m = south_m + rows * (north_m - south_m)
        return np.array([x_m, y_m, np.full(side**2, float(z_m))])


def _covered(margin: Array, noise_and_interference: Array) -> Array:
    """A soft step for fading and the size of a cell: 14 % at 2 dB short, 86 % at 2 dB to spare."""
    odds_against = np.square(np.square(noise_and_interference / margin))
    return np.asarray(1 / (1 + odds_against))
