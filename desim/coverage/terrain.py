"""The loss that the ground adds to a radio path, by Bullington's method (ITU-R P.526)."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from desim.core.units import LIGHT_M_S, Array, Values
from desim.flight.airspace import Airspace
from desim.models.places.geodesy import EARTH_RADIUS_M

PHONE_M = 1.5  # above the ground; no antenna is taken to be lower
RADIO_RADIUS_M = 4 / 3 * EARTH_RADIUS_M  # the air bends a ray towards the ground
ORBIT_M = 20_000.0  # what is higher is a satellite

_BLIND_CELLS = 3  # within a pixel of an antenna, a rise cannot be told from the raster's steps
_LEVEL_CELL_M = 30.0
_MOST_STEPS = 10_000
_MOST_RAYS = 720
_SAMPLES_AT_ONCE = 60_000  # that stay in the processor's cache
_SWEPT_STEPS = np.unique(np.geomspace(3, _MOST_STEPS, 80).astype(int)) - 3


def bullington_db(
    along_m: Array,
    ground_m: Array,
    length_m: Values,
    antennas_m: Iterable[Values],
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


def terrain_loss_db(
    airspace: Airspace, mast: ArrayLike, phones: Array, carrier_ghz: float, sweep: bool = False
) -> Array:
    """The loss between columns of x, y and z. It is infinite over unknown ground.

    With `sweep`, for a map round one mast, a path is sampled ever more thinly away from the phone,
    and where the mast has its horizon.
    """
    cell_m = float(airspace.ground.elevation.cell_m) if airspace.ground else _LEVEL_CELL_M
    mast = np.reshape(mast, (3, -1))
    mast_m = np.fmax(mast[2], airspace.ground_m(*mast[:2]) + PHONE_M)
    phone_m = np.maximum(phones[2], airspace.ground_m(*phones[:2]) + PHONE_M)
    offsets_m = mast[:2] - phones[:2]
    lengths_m = np.hypot(*offsets_m).clip(1)
    most = min(lengths_m.max(initial=0) / cell_m, _MOST_STEPS) + _BLIND_CELLS + 1
    steps_m = np.arange(_BLIND_CELLS, most, dtype=np.float32)[:, None] * cell_m
    horizons_m = 0 * lengths_m
    if sweep:
        horizons_m = _horizons_m(airspace, mast, -offsets_m, lengths_m, steps_m)
        steps_m = steps_m[_SWEPT_STEPS[len(steps_m) > _SWEPT_STEPS]]
    numbers = *phones[:2], *offsets_m / lengths_m, lengths_m, horizons_m, phone_m, mast_m
    links = np.array(np.broadcast_arrays(*numbers), np.float32)

    loss_db = np.zeros(len(lengths_m))
    shortest_first = (lengths_m // 1000).argsort(kind="stable")  # neighbours stay together
    batches = 1 + len(loss_db) * len(steps_m) // _SAMPLES_AT_ONCE
    for some in np.array_split(shortest_first, batches):
        x_m, y_m, east, north, length_m, horizon_m, *ends_m = np.asarray(links.take(some, axis=1))
        blind_m = np.minimum(_BLIND_CELLS * cell_m, length_m / 2)
        within_m = steps_m[steps_m[:, 0] < length_m.max(initial=0)]
        along_m = np.vstack([within_m + 0 * x_m, length_m - horizon_m])
        along_m = np.minimum(np.maximum(along_m, blind_m), length_m - blind_m)
        ground_m = airspace.ground_m(x_m + east * along_m, y_m + north * along_m)
        # A satellite's position already holds the Earth's curve, and no hill is near it.
        is_in_orbit = ends_m[1] > ORBIT_M
        ground_m[:, is_in_orbit] = np.fmax(ground_m[:, is_in_orbit], -ORBIT_M)
        radius_m = np.where(is_in_orbit, np.inf, np.float32(RADIO_RADIUS_M))
        loss_db[some] = bullington_db(along_m, ground_m, length_m, ends_m, carrier_ghz, radius_m)
    return np.nan_to_num(loss_db, nan=np.inf)


def _horizons_m(
    airspace: Airspace, mast: Array, offsets_m: Array, lengths_m: Array, along_m: Array
) -> Array:
    """How far from the mast its horizon is, on the ray nearest to each phone."""
    x_m, y_m, z_m = mast.astype(np.float32)
    rays = min(3 * len(along_m), _MOST_RAYS)
    angles = np.linspace(0, 2 * np.pi, rays, endpoint=False, dtype=np.float32)
    ground_m = airspace.ground_m(x_m + np.sin(angles) * along_m, y_m + np.cos(angles) * along_m)
    slopes = (ground_m - z_m) / along_m - along_m / (2 * RADIO_RADIUS_M)
    steepest = np.maximum.accumulate(slopes)  # NaN behind unknown ground
    horizons_m = np.maximum.accumulate((slopes == steepest) * along_m) + 0 * steepest
    ray = np.rint(np.arctan2(*offsets_m) * rays / (2 * np.pi)).astype(int)
    step = along_m[:, 0].searchsorted(lengths_m - along_m[0]) - 1
    return np.asarray(horizons_m[step.clip(0), ray])
