"""Coverage on the map: the tables that the report draws, and the files for a GIS."""

import json
from importlib.util import find_spec
from operator import attrgetter

import numpy as np

from desim.core.records import Table, join, table
from desim.core.units import Array
from desim.coverage.placement import Placement
from desim.coverage.region import Antenna, Region
from desim.coverage.terrain import RADIO_RADIUS_M
from desim.experiments.results import ResultTables

STATES = "before", "after", "restored", "at_end"

_REPORT_CELLS = 40_000
_BORDER_M = 2_500.0
_MOST_PROFILES = 500
_PROFILE = np.linspace(0, 1, 128)  # shares of the path


class Maps:
    """What is the same in every run of a case."""

    def __init__(self, region: Region, placement: Placement) -> None:
        self._region = region
        sites = region.sites
        land = region.land
        self._is_on = dict.fromkeys(placement.spots, (False, False, True, True))  # in each state
        for mast in region.masts:
            stands = mast.lasts_h() > 0
            self._is_on[mast] = True, stands, stands, mast.lasts_h() == region.settings.duration_h
        ground = region.airspace.ground
        self._datum_m = ground.datum_m if ground else 0.0

        names = region.names
        x_m, y_m = (axis.ravel() for axis in self._grid_m(_REPORT_CELLS))
        is_covered = dict(zip(STATES, self._bands_db(x_m, y_m) > 0, strict=True))
        largest = np.argsort(-sites.people, kind="stable")[:_MOST_PROFILES]
        self.tables = region.airspace.tables(*region.xy_m) | {
            "base": table(["lat", "lon"], [(land.lat, land.lon)]),
            "places": {"place": names, "x_m": region.phones[0], "y_m": region.phones[1]},
            "sites": {"name": names, "lat": sites.lat, "lon": sites.lon, "people": sites.people},
            "towers": self._listing(region.masts),
            "placement": self._listing(placement.spots),
            "coverage": {"x_m": x_m, "y_m": y_m, **is_covered},
            "profiles": join([*map(self._profile, largest)]),
        }
        if ground:  # on the same grid, so that no ground beyond the map looks covered
            ground_m = (ground.height_m(x_m, y_m) + self._datum_m).round()
            self.tables["relief"] = {"x_m": x_m, "y_m": y_m, "ground_m": ground_m}

    def files(self, results: ResultTables) -> dict[str, str | bytes]:
        """`placement.geojson` for all cases, and `coverage.tif` for this one."""
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [row["lon"], row["lat"]]},
                "properties": row,
            }
            for row in results.placement.to_dict("records")
        ]
        collection = {"type": "FeatureCollection", "features": features}
        files: dict[str, str | bytes] = {"placement.geojson": json.dumps(collection, default=str)}
        if find_spec("rasterio"):
            files["coverage.tif"] = self._geotiff()
        else:
            results.manifest["notes"].append(
                'coverage.tif needs the extra gis: pip install ".[gis]"'
            )
        return files

    def _listing(self, antennas: list[Antenna]) -> Table:
        land = self._region.land
        columns = "name", "height_m", "x_m", "y_m", "status", "site"
        listing = table(columns, map(attrgetter(*columns), antennas))
        listing["lat"], listing["lon"] = land.to_lat_lon(listing["x_m"], listing["y_m"])
        return listing

    def _grid_m(self, cells: int) -> tuple[Array, ...]:
        """The centres of about so many square cells, from the north-west."""
        west_m, south_m = self._region.xy_m.min(axis=1).round() - _BORDER_M
        east_m, north_m = self._region.xy_m.max(axis=1).round() + _BORDER_M
        side_m = np.ceil(np.sqrt((east_m - west_m) * (north_m - south_m) / cells))
        return np.meshgrid(np.arange(west_m, east_m, side_m), np.arange(north_m, south_m, -side_m))

    def _bands_db(self, x_m: Array, y_m: Array) -> Array:
        """For each of the `STATES`, the best margin at each place; NaN on unknown ground."""
        phones = self._region.phones_at(x_m.ravel(), y_m.ravel())
        bands_db = np.tile(0 * phones[2], (len(STATES), 1))
        for antenna, is_on in self._is_on.items():
            margins_db = antenna.margins_at_db(phones, sweep=True)
            np.maximum(bands_db, margins_db, out=bands_db, where=np.c_[[*is_on]])
        return bands_db

    def _geotiff(self) -> bytes:
        from rasterio import Affine, MemoryFile

        land = self._region.land
        x_m, y_m = self._grid_m(self._region.settings.map_cells)
        side_m = x_m[0, 1] - x_m[0, 0]
        corner = Affine(side_m, 0, x_m.min() - side_m / 2, 0, -side_m, y_m.max() + side_m / 2)
        crs = f"+proj=aeqd +lat_0={land.lat} +lon_0={land.lon} +datum=WGS84"
        layout = *x_m.T.shape, len(STATES), crs, corner, "float32", np.nan
        with MemoryFile() as file:
            with file.open("GTiff", *layout, compress="deflate") as raster:
                raster.write(self._bands_db(x_m, y_m).reshape(-1, *x_m.shape))
                raster.descriptions = STATES
            return bytes(file.read())

    def _profile(self, site: int) -> Table:
        """The ground and the ray, above the sea, from a site to the cell that serves it longest."""
        phone = self._region.phones[:, site]

        def merit(antenna: Antenna) -> tuple[float, float]:
            if margin_db := antenna.margins_db[site]:
                return antenna.lasts_h(), margin_db
            return -1, -np.hypot(antenna.x_m - phone[0], antenna.y_m - phone[1])

        cell = max(self._is_on, key=merit)
        path_m = cell.position - phone
        x_m, y_m, ray_m = (phone + np.outer(_PROFILE, path_m)).T
        along_m = np.hypot(*path_m[:2]) * _PROFILE
        bulge_m = along_m * along_m[::-1] / (2 * RADIO_RADIUS_M)
        ground_m = self._region.airspace.ground_m(x_m, y_m) + bulge_m
        return {
            "place": np.full(len(x_m), self._region.names[site], object),
            "cell": np.full(len(x_m), cell.name, object),
            "distance_m": along_m.round(),
            "ground_m": (ground_m + self._datum_m).round(1),
            "ray_m": (ray_m + self._datum_m).round(1),
        }
