"""One raster of heights, through rasterio: where its pixels lie, and what they hold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pyproj import CRS

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.crs import FOOT_M, to_wgs84
from desim.formats.tables.files import require_gis

if TYPE_CHECKING:
    from rasterio import DatasetReader

_LOWEST_M = -11_000  # a height past these marks a void, whether or not the file says so
_HIGHEST_M = 9_000
_VOID_MARKS = -999, -9_999  # and so do these
_CACHE_BYTES = 100_000_000


class NotHeights(InputError):
    """A raster that holds a picture or a mask."""


class Raster:
    """A georeferenced grid of heights, which is read a window at a time."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._source: DatasetReader | None = None
        with _reading(file), _open(file) as source:
            if source.count > 2 or source.dtypes[0] in ("uint8", "int8"):
                raise NotHeights(f"{file.name} holds a picture or a mask; give a file of heights")
            if not source.crs or source.transform.is_identity:
                raise InputError(f"{file.name} has no map system; export it as GeoTIFF with one")
            crs = CRS(source.crs.to_wkt())
            unit_m = _height_unit_m(file, source.units[0], crs)
            self.shape: tuple[int, int] = source.shape
            self._scale: float = source.scales[0] * unit_m
            self._offset_m: float = source.offsets[0] * unit_m
            self._to_pixels = ~source.transform
            self._middle_x: float = (source.bounds.left + source.bounds.right) / 2
        self.is_ellipsoidal = len(crs.axis_info) == 3 and not crs.is_vertical  # else above the sea
        self._in_degrees = crs.is_geographic
        self._to_wgs84 = to_wgs84(crs)

    def locate(self, lat: Array, lon: Array) -> Array:
        """The rows and the columns, with their fractions, of places that are near each other."""
        x, y = self._to_wgs84.transform(lon, lat, direction="INVERSE")
        if self._in_degrees:  # go round the Earth the way that is nearest to this raster
            x = np.unwrap(x.ravel(), period=360).reshape(x.shape)
            x += 360 * np.round((self._middle_x - x.mean()) / 360)
        inverse = self._to_pixels
        with np.errstate(invalid="ignore"):  # a place outside the projection is at infinity
            rows = inverse.d * x + inverse.e * y + inverse.f
            columns = inverse.a * x + inverse.b * y + inverse.c
        return np.array([rows, columns])

    def read_m(self, rows: tuple[int, int], columns: tuple[int, int]) -> Array:
        """The heights from each first index up to each second, with NaN for voids.

        The file stays open until `close`, since a zipped one is unpacked anew at each opening.
        """
        with _reading(self.file):
            self._source = self._source or _open(self.file)
            values = self._source.read(1, window=(rows, columns), masked=True, out_dtype="float32")
        heights_m: Array = values.filled(np.nan) * self._scale + self._offset_m
        is_beyond = (heights_m < _LOWEST_M) | (heights_m > _HIGHEST_M)
        heights_m[is_beyond | np.isin(values.data, _VOID_MARKS)] = np.nan
        return heights_m

    def close(self) -> None:
        """Let go of the file. The next read opens it again."""
        if self._source:
            self._source.close()
        self._source = None


def _open(file: Path) -> DatasetReader:
    import rasterio

    is_gzipped = file.suffix.lower() == ".gz"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(f"/vsigzip/{file.resolve()}" if is_gzipped else file.resolve())


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    """Bound GDAL's cache, keep it from writing beside the file, and make its failures one line."""
    require_gis("rasterio")
    import rasterio

    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, CPL_VSIL_GZIP_WRITE_PROPERTIES="NO"):
            yield
    except rasterio.errors.RasterioError:
        advice = "it is damaged, or is no GeoTIFF or SRTM tile; download it again"
        if ".hgt" in file.name.lower():
            advice = "an SRTM tile must be whole and keep its name, such as N44W072.hgt"
        raise InputError(f"cannot read heights from {file.name}: {advice}") from None


def _height_unit_m(file: Path, stated: str | None, crs: CRS) -> float:
    if crs.axis_info[-1].direction == "down":
        raise InputError(f"{file.name} holds depths; give a file of heights")
    unit = (stated or "").lower()
    if unit in ("m", "metre", "metres", "meter", "meters"):
        return 1.0
    if any(word in unit for word in ("ft", "foot", "feet")):
        return FOOT_M
    for axis in crs.axis_info:
        if axis.direction == "up":
            return axis.unit_conversion_factor
    map_in_feet = crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1
    if map_in_feet or unit not in ("", "unknown", "unspecified"):
        raise InputError(
            f"{file.name} does not say whether its heights are metres or feet; "
            "record which, as in: gdal_edit -units ft FILE"
        )
    return 1.0
