"""Unit conversions, physical constants and the array types."""

from typing import Any, overload

from numpy.typing import NDArray

type Array = NDArray[Any]
type Values = float | Array  # one number or many: the formula is the same
type Point = tuple[float, float]  # metres east and north
type Position = tuple[float, float, float]  # metres east, north and up

LIGHT_M_S = 299_792_458.0
BOLTZMANN_DBW_K_HZ = -228.6
THERMAL_NOISE_DBM_HZ = -174.0


@overload
def from_db(decibels: float) -> float: ...
@overload
def from_db(decibels: Array) -> Array: ...
def from_db(decibels: Values) -> Values:
    """A power ratio from decibels, or watts from dBW."""
    return 10.0 ** (decibels / 10)


def from_dbm(dbm: float) -> float:
    """Watts from dBm."""
    return from_db(dbm - 30)
