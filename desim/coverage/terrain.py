"""The loss that the ground adds to a radio path, by Bullington's method (ITU-R P.526)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from desim.core.units import LIGHT_M_S, Array, Values
from desim.flight.ground import Ground
from desim.models.places.geodesy import EARTH_RADIUS_M

PHONE_M = 1.5  # above the ground; no antenna is taken to be lower
RADIO_RADIUS_M = 4 / 3 * EARTH_RADIUS_M  # the air bends a ray towards the ground
ORBIT_M = 20_000.0  # what is higher is a satellite

_BLIND_CELLS = 3  # within a pixel of an antenna, a rise cannot be told from the raster's steps
_MOST_STEPS = 10_000
_MOST_RAYS = 2_048
_SAMPLES_AT_ONCE = 60_000  # that stay in the processor's cache
_SWEPT_STEPS = np.unique(np.geomspace(_BLIND_CELLS, _MOST_STEPS, 60).round())


def bullington_db(
    along_m: Array,
    ground_m: Array,
    length_m: Values,
    antennas_m: Array,
    carrier_ghz: float,
    radius_m: Values = RADIO_RADIUS_M,
) -> Array:
    """The loss beyond that of the open path, for profiles that run along the first axis.

    `ground_m` is `along_m` from the first antenna. It shares its datum with both `antennas_m`.
    """
    first_m, last_m = antennas_m
    left_m = length_m - along_m
    above_m = (
        ground_m - first_m + along_m * (left_m / (2 * radius_m) - (last_m - first_m) / length_m)
    )
    from_first = above_m / along_m
    from_last = above_m / left_m
    # ν² is 2d/λ times the product of an edge's slopes from both antennas. In sight, the edge is the
    # point nearest to the ray. Otherwise it is where the two horizons cross.
    steepest = from_first.max(axis=0)
    in_sight = (from_first * from_last).min(axis=0)
    slopes = np.where(steepest > 0, steepest * from_last.max(axis=0), in_sight)
    nu = np.sign(steepest) * np.sqrt(slopes * length_m * (2e9 * carrier_ghz / LIGHT_M_S))
    edge_db = np.where(nu <= -0.78, 0, 6.9 + 20 / np.log(10) * np.arcsinh(nu - 0.1))
    return np.asarray(edge_db - np.expm1(-edge_db / 6) * (10 + 0.02e-3 * length_m))


class Terrain:
    """The ground as radio paths meet it. Get one from `terrain_of`, to share its grid."""

    def __init__(self, ground: Ground | None) -> None:
        self._grid_m = np.zeros((1, 1), np.float32)  # level ground is one cell without an edge
        self._west_m = self._south_m = 0.0
        self._cell_m = 30.0
        if ground:
            grid = ground.elevation
            middle_m = (grid.lowest_m + grid.highest_m) / 2 - ground.datum_m
            self._grid_m = np.pad(middle_m.astype(np.float32), 1, constant_values=np.nan)
            self._cell_m = float(grid.cell_m)
            self._west_m = float(grid.west_m - grid.cell_m)
            self._south_m = float(grid.south_m - grid.cell_m)

    def height_m(self, x_m: Values, y_m: Values) -> Array:
        """As `Airspace.ground_m`, but quick enough for millions of places."""
        rows, columns = self._grid_m.shape
        row = np.fmin(np.fmax((y_m - self._south_m) / self._cell_m, 0), rows - 1)
        column = np.fmin(np.fmax((x_m - self._west_m) / self._cell_m, 0), columns - 1)
        return np.asarray(
            self._grid_m.take(row.astype(np.int32) * columns + column.astype(np.int32))
        )

    def loss_db(
        self, mast: ArrayLike, phones: Array, carrier_ghz: float, sweep: bool = False
    ) -> Array:
        """The loss between columns of x, y and z. It is infinite over unknown ground.

        With `sweep`, for a map round one mast, a path is sampled ever more thinly away from the
        phone, and where the mast has its horizon.
        """
        mast = np.reshape(mast, (3, -1))
        mast_m = np.fmax(mast[2], self.height_m(*mast[:2]) + PHONE_M)
        phone_m = np.maximum(phones[2], self.height_m(*phones[:2]) + PHONE_M)
        offsets_m = mast[:2] - phones[:2]
        lengths_m = np.hypot(*offsets_m).clip(1)
        most = min(lengths_m.max(initial=0) / self._cell_m, _MOST_STEPS) + _BLIND_CELLS
        steps = _SWEPT_STEPS[most > _SWEPT_STEPS] if sweep else np.arange(_BLIND_CELLS, most)
        steps_m = np.float32(steps * self._cell_m)[:, None]
        horizons_m = self._horizons_m(mast, -offsets_m, lengths_m, most) if sweep else 0
        numbers = *phones[:2], *offsets_m / lengths_m, lengths_m, horizons_m, phone_m, mast_m
        links = np.array(np.broadcast_arrays(*numbers), np.float32)

        loss_db = np.zeros(len(lengths_m))
        shortest_first = (lengths_m // 1000).argsort(kind="stable")  # neighbours stay together
        for some in np.array_split(
            shortest_first, 1 + len(loss_db) * len(steps) // _SAMPLES_AT_ONCE
        ):
            x_m, y_m, east, north, length_m, horizon_m, *antennas_m = links.take(some, axis=1)
            blind_m = np.minimum(_BLIND_CELLS * self._cell_m, length_m / 2)
            reach = 1 + (steps_m < length_m.max(initial=0)).sum()
            along_m = np.vstack([steps_m[:reach] + 0 * x_m, length_m - horizon_m])
            along_m = along_m.clip(blind_m, length_m - blind_m)
            ground_m = self.height_m(x_m + east * along_m, y_m + north * along_m)
            # A satellite's position already holds the Earth's curve, and no hill is near it.
            is_in_orbit = antennas_m[1] > ORBIT_M
            ground_m[:, is_in_orbit] = np.fmax(ground_m[:, is_in_orbit], -ORBIT_M)
            radius_m = np.float32(np.where(is_in_orbit, np.inf, RADIO_RADIUS_M))
            loss_db[some] = bullington_db(
                along_m, ground_m, length_m, antennas_m, carrier_ghz, radius_m
            )
        return np.nan_to_num(loss_db, nan=np.inf)

    def _horizons_m(self, mast: Array, offsets_m: Array, lengths_m: Array, steps: float) -> Array:
        """How far from the mast its horizon is, on the ray nearest to each phone."""
        x_m, y_m, z_m = np.float32(mast)
        along_m = np.arange(_BLIND_CELLS, steps + 1, dtype=np.float32) * self._cell_m
        count = int(min(np.pi * steps, _MOST_RAYS))
        angles = np.arange(count, dtype=np.float32)[:, None] * (2 * np.pi / count)
        ground_m = self.height_m(x_m + np.sin(angles) * along_m, y_m + np.cos(angles) * along_m)
        slopes = (ground_m - z_m) / along_m - along_m / (2 * RADIO_RADIUS_M)
        steepest = np.maximum.accumulate(slopes, axis=1)  # NaN behind unknown ground
        horizons_m = np.maximum.accumulate((slopes == steepest) * along_m, axis=1) + 0 * steepest
        ray = np.rint(np.arctan2(*offsets_m) * count / (2 * np.pi)).astype(int)
        step = (lengths_m / self._cell_m - 2 * _BLIND_CELLS).astype(int).clip(0, len(along_m) - 1)
        return np.asarray(horizons_m[ray, step])


terrain_of = lru_cache(4)(Terrain)
