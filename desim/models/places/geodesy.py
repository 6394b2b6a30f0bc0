"""Between degrees on the WGS 84 ellipsoid and metres on a flat local map."""

import numpy as np
from pyproj import Geod, Proj

from desim.core.errors import require
from desim.core.units import Array, Values

EARTH_RADIUS_M = 6_371_000.0  # the mean

_WGS84 = Geod(ellps="WGS84")


class LocalMap:
    """Metres east and north of a centre. Distances and bearings from the centre are exact."""

    def __init__(self, lat: float, lon: float) -> None:
        require("lat", lat, -90, 90)
        require("lon", lon, -180, 180)
        self.lat = float(lat)
        self.lon = float(lon)
        self._projection = Proj(proj="aeqd", lat_0=self.lat, lon_0=self.lon, ellps="WGS84")

    def to_xy[T: (float, Array)](self, lat: T, lon: T) -> tuple[T, T]:
        """Metres east and north, of one place or of arrays of them."""
        x_m, y_m = self._projection(lon, lat)
        return x_m, y_m

    def to_lat_lon[T: (float, Array)](self, x_m: T, y_m: T) -> tuple[T, T]:
        """Latitude and longitude, of one place or of arrays of them."""
        lon, lat = self._projection(x_m, y_m, inverse=True)
        return lat, lon


def vertical(lat: Values, lon: Values) -> Array:
    """The unit vector that points up at each place, in axes fixed to the Earth."""
    lat_rad = np.radians(lat)
    lon_rad = np.radians(lon)
    outward = np.cos(lat_rad)
    return np.array([outward * np.cos(lon_rad), outward * np.sin(lon_rad), np.sin(lat_rad)])


def central_site(lat: Array, lon: Array) -> int:
    """The index of the site nearest to the sites' mean position."""
    up = vertical(lat, lon)  # vectors, unlike longitudes, have no seam at 180°
    return int(np.argmax(up.mean(axis=1) @ up))


def geocentric_m(lat: float, lon: float) -> Array:
    """A place at sea level, from the Earth's centre."""
    up = vertical(lat, lon)
    normal_m = _WGS84.a / np.sqrt(1 - _WGS84.es * up[2] ** 2)
    position_m: Array = normal_m * up * (1, 1, 1 - _WGS84.es)
    return position_m


def distance_m(lat: Array, lon: Array, site: int) -> Array:
    """How far each site is from one of them, along the ground."""
    distances_m: Array = np.hypot(*LocalMap(lat[site], lon[site]).to_xy(lat, lon))
    return distances_m
