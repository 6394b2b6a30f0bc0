"""Map systems, and the way from their coordinates to WGS 84 degrees."""

from functools import lru_cache

from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from desim.core.errors import InputError
from desim.core.units import Array

FOOT_M = 0.3048


def map_system(crs: str | None) -> CRS | None:
    """The system that a code or a definition names, or None if there is none."""
    if not crs:
        return None
    try:
        system = CRS.from_user_input(crs)
        if system.is_projected or system.is_geographic:
            return system
    except ProjError:
        pass
    raise InputError(f"{str(crs)[:80]!r} is no known map system; set crs to a code like EPSG:32653")


@lru_cache(16)  # slow to make, and the same for all the tiles or layers of a file
def to_wgs84(system: CRS) -> Transformer:
    """Converts eastings and northings to longitudes and latitudes."""
    try:
        return Transformer.from_crs(system.to_2d(), "EPSG:4326", always_xy=True)
    except ProjError:
        raise InputError(
            f"{system.name} cannot be converted to WGS 84; export the file in EPSG:4326"
        ) from None


def are_degrees(lat: Array, lon: Array) -> Array:
    """Whether each pair is within the range of latitudes and longitudes."""
    valid: Array = (abs(lat) <= 90) & (abs(lon) <= 180)
    return valid
