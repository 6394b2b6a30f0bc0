"""How long each file reader takes, at a usual size and at ten times it.

Run `python -m benchmarks.readers`. It needs the extras `gis` and `test`. A ratio near 10 means that
time grows with the file and no faster. Times are CPU time, without imports.
"""

import math
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from pyogrio import raw
from sgp4.exporter import export_tle

import desim

LAND = desim.LocalMap(44.3, -71.7)
RNG = np.random.default_rng(0)


def scatter(count):
    """Sites within about 20 km of the map's centre."""
    return pd.DataFrame(
        {
            "name": [f"Place {number}" for number in range(count)],
            "lat": LAND.lat + RNG.uniform(-0.2, 0.2, count),
            "lon": LAND.lon + RNG.uniform(-0.2, 0.2, count),
            "people": RNG.integers(1, 500, count),
        }
    )


def write_features(path, sites, shapes):
    columns = ["name", "people"]
    values = [sites["name"].to_numpy(object), sites["people"].to_numpy()]
    options = {
        "driver": "LIBKML" if path.suffix == ".kml" else None,
        "geometry_type": shapes[0].geom_type,
        "crs": "EPSG:4326",
    }
    raw.write(str(path), shapely.to_wkb(shapes), values, columns, **options)


def sites(path, count):
    table = scatter(count)
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    else:
        write_features(path, table, shapely.points(table["lon"], table["lat"]))
    return partial(desim.read_sites, path)


def zones(path, count):
    table = scatter(count)
    write_features(path, table, shapely.buffer(shapely.points(table["lon"], table["lat"]), 0.003))
    return partial(desim.read_zones, path, LAND)


def links(path, count):
    times = pd.date_range("2024-01-13", periods=count, freq="s", name="time")
    rates = RNG.uniform(0, 300, (count, 4)).round(2)
    pd.DataFrame(rates, times, list("abcd")).to_csv(path)
    return partial(desim.read_links, path)


def tracks(path, count):
    """Walkers with a row for each minute of a day."""
    walkers, minutes = np.divmod(np.arange(count), 1_441)
    x_m, y_m = RNG.uniform(0, 5_000, (2, count)).round(2)
    table = pd.DataFrame({"node": walkers, "time_s": 60 * minutes, "x_m": x_m, "y_m": y_m})
    table.to_csv(path, index=False)
    return partial(desim.read_tracks, path)


def messages(path, count):
    table = pd.DataFrame(RNG.integers(1, 1_000, (count, 3)), columns=["from", "to", "size_bytes"])
    table.to_csv(path, index_label="time_s")
    return partial(desim.read_messages, path, list(map(str, range(1_000))))


def orbits(path, count):
    satellites = desim.walker(count, 10, 600, 53).satellites
    path.write_text("\n".join(line for satrec in satellites for line in export_tle(satrec)))
    return partial(desim.read_orbits, path)


def elevation(path, square_km):
    half_m = 500 * math.sqrt(square_km)
    side = int(2.2 * half_m / 30)
    crs = f"+proj=tmerc +lat_0={LAND.lat} +lon_0={LAND.lon}"
    transform = rasterio.Affine(30, 0, -15 * side, 0, -30, 15 * side)
    with rasterio.open(path, "w", "GTiff", side, side, 1, crs, transform, "int16") as file:
        file.write(RNG.integers(0, 2_000, (side, side), np.int16), 1)
    return partial(desim.read_elevation, path, LAND, (-half_m, -half_m, half_m, half_m))


CASES = [
    *((sites, suffix, 2_000) for suffix in ("csv", "xlsx", "geojson", "kml", "shp", "gpkg")),
    (zones, "geojson", 150),
    (zones, "kml", 150),
    (links, "csv", 10_000),
    (tracks, "csv", 144_100),
    (messages, "csv", 10_000),
    (orbits, "tle", 650),
    (elevation, "tif", 400),
]


def seconds(read):
    read()  # pays for the imports
    start_s = time.process_time()
    read()
    return time.process_time() - start_s


def main():
    print("| Reader | Usual size | Seconds | At ten times | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for make, suffix, size in CASES:
            usual_s, large_s = (
                seconds(make(Path(folder, f"{make.__name__}{count}.{suffix}"), count))
                for count in (size, 10 * size)
            )
            times = f"{usual_s:.3f} | {large_s:.2f} | {large_s / usual_s:.0f}"
            print(f"| {make.__name__}, {suffix} | {size:,} | {times} |")


if __name__ == "__main__":
    main()
