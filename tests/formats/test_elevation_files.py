import gzip
import shutil
import tracemalloc
import warnings

import numpy as np
import pytest
from pyproj import Transformer

from desim.core.errors import InputError
from desim.formats.elevation import read_elevation
from desim.models.places.geodesy import LocalMap

rasterio = pytest.importorskip("rasterio")

LAND = LocalMap(44.3, -71.7)
AREA = -1_500, -1_000, 1_500, 1_000


def write(path, heights, pixel, crs="EPSG:4326", land=LAND, shift=(0, 0), **about):
    """A GeoTIFF whose middle is `shift` pixels (east, north) from the centre of the map."""
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(land.lon, land.lat)
    rows, columns = heights.shape
    west = x + (shift[0] - columns / 2) * pixel
    north = y + (shift[1] + rows / 2) * pixel
    transform = rasterio.Affine(pixel, 0, west, 0, -pixel, north)
    nodata = about.pop("nodata", None)
    with rasterio.open(
        path, "w", "GTiff", columns, rows, 1, crs, transform, heights.dtype, nodata
    ) as file:
        file.write(heights, 1)
        for name, value in about.items():
            setattr(file, name, [value])
    return path


def pixel_under(path, land, x_m, y_m):
    """What the file itself holds at each place, with NaN off its edge."""
    lat, lon = land.to_lat_lon(x_m, y_m)
    with rasterio.open(path) as file:
        x, y = Transformer.from_crs(4326, file.crs, always_xy=True).transform(lon, lat)
        rows, columns = np.array(rasterio.transform.rowcol(file.transform, x, y), int)
        padded = np.pad(file.read(1).astype(float), 1, constant_values=np.nan)
    return padded[(rows + 1).clip(0, len(padded) - 1), (columns + 1).clip(0, padded.shape[1] - 1)]


def places(area, count=50_000):
    return np.random.default_rng(1).uniform(area[:2], area[2:], (count, 2)).T


@pytest.mark.parametrize(
    ("crs", "pixel", "side", "land"),
    [
        ("EPSG:4326", 1 / 1200, 30, LAND),
        ("EPSG:32619", 30, 80, LAND),
        ("EPSG:32619", 2, 1_200, LAND),  # many pixels to a cell
        ("EPSG:3413", 3, 800, LocalMap(75, 0)),  # its grid is turned by 45°
        ("EPSG:3413", 90, 27, LocalMap(75, 0)),
    ],
)
def test_each_cell_bounds_every_pixel_under_it_and_the_edge_is_unknown(
    tmp_path, crs, pixel, side, land
):
    heights = np.random.default_rng(0).integers(0, 3_000, (side, side), np.int16)
    path = write(tmp_path / "ground.tif", heights, pixel, crs, land)
    x_m, y_m = places(AREA)
    truth_m = pixel_under(path, land, x_m, y_m)
    lowest_m, highest_m = read_elevation(path, land, AREA).between(x_m, y_m)
    known = ~np.isnan(highest_m)
    assert np.isnan(truth_m).any()
    assert ((lowest_m <= truth_m) & (truth_m <= highest_m))[known].all()
    assert known.sum() > 0.93 * np.isfinite(truth_m).sum()


@pytest.mark.parametrize("pixel_m", [2, 30])
def test_a_mast_and_a_void_of_one_pixel_are_kept_and_stay_small(tmp_path, pixel_m):
    side = 3_600 // pixel_m
    heights = np.full((side, side), 200, np.int16)
    heights[side // 2, side // 2] = 900
    heights[side // 3, side // 3] = -32768  # not declared as nodata
    heights[side // 3, side // 2] = 0
    path = write(tmp_path / "ground.tif", heights, pixel_m, "EPSG:32619", nodata=0)
    ground = read_elevation(path, LAND, AREA)
    assert 1 <= (ground.highest_m == 900).sum() <= 16
    assert 2 <= np.isnan(ground.highest_m).sum() <= 32
    assert np.nanmin(ground.lowest_m) == 200


@pytest.mark.parametrize("land", [LAND, LocalMap(-16.8, 180)])
def test_tiles_join_without_a_seam(tmp_path, land):
    heights = np.random.default_rng(0).integers(0, 3_000, (60, 60), np.int16)
    whole = read_elevation(write(tmp_path / "all.tif", heights, 1e-3, land=land), land, AREA)
    folder = tmp_path / "tiles"
    (folder / "east").mkdir(parents=True)
    beyond = LocalMap(land.lat, -180) if land.lon == 180 else land
    write(folder / "west.tif", heights[:, :30], 1e-3, land=land, shift=(-15, 0))
    write(folder / "east" / "east.TIF", heights[:, 30:], 1e-3, land=beyond, shift=(15, 0))
    write(folder / "far.tif", heights, 1e-5, land=LocalMap(10, 10))
    write(folder / "water_mask.tif", np.ones((60, 60), np.uint8), 1e-3, land=land)
    tiled = read_elevation(folder, land, AREA)
    assert np.isfinite(whole.highest_m).all()
    np.testing.assert_array_equal(tiled.highest_m, whole.highest_m)
    np.testing.assert_array_equal(tiled.lowest_m, whole.lowest_m)
    assert "water_mask.tif" in tiled.notes[0]

    write(folder / "scene_count.tif", np.full((60, 60), 9, np.int16), 1e-3, land=land)
    with pytest.raises(InputError, match="different heights for the same ground"):
        read_elevation(folder, land, AREA)


def test_heights_in_other_units_become_metres(tmp_path):
    heights = np.full((80, 80), 1_000, np.int16)
    feet = write(tmp_path / "a.tif", heights, 200, "EPSG:3437", units="ft")
    assert read_elevation(feet, LAND, AREA).highest_m == pytest.approx(304.8)
    scaled = write(tmp_path / "b.tif", heights, 1e-3, scales=0.1, offsets=50.0)
    assert read_elevation(scaled, LAND, AREA).highest_m == pytest.approx(150)
    with pytest.raises(InputError, match="metres or feet"):
        read_elevation(write(tmp_path / "c.tif", heights, 200, "EPSG:3437"), LAND, AREA)


def test_a_fine_raster_is_never_in_memory_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("desim.formats.elevation._PATCH_PIXELS", 256)
    heights = np.zeros((2_000, 3_000), np.float32)
    path = write(tmp_path / "lidar.tif", heights, 1, "EPSG:32619")
    tracemalloc.start()
    read_elevation(path, LAND, AREA)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < heights.nbytes / 5


def test_a_file_that_cannot_give_the_ground_says_why(tmp_path, monkeypatch):
    flat = np.zeros((50, 50), np.int16)
    (tmp_path / "empty").mkdir()
    (tmp_path / "hills.hgt").write_bytes(bytes(2 * 1201**2))
    (tmp_path / "page.tif").write_text("<html>Log in</html>")
    write(tmp_path / "far.tif", flat, 1e-3, land=LocalMap(10, 10))
    write(tmp_path / "void.tif", flat, 1e-3, nodata=0)
    write(tmp_path / "shade.tif", flat.astype(np.uint8), 1e-3)
    with warnings.catch_warnings(action="ignore"):
        rasterio.open(tmp_path / "scan.tif", "w", "GTiff", 5, 5, 1, dtype="int16").close()
    for name, message in {
        "missing.tif": "no such file",
        "empty": "no tiles",
        "hills.hgt": "keep its name",
        "page.tif": "download it again",
        "far.tif": "SRTM tile N44W072.hgt",
        "void.tif": "no heights",
        "shade.tif": "a picture",
        "scan.tif": "no map system",
    }.items():
        with pytest.raises(InputError, match=message):
            read_elevation(tmp_path / name, LAND, AREA)
    monkeypatch.setattr("desim.formats.tables.files.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r'pip install ".\[gis\]"'):
        read_elevation(tmp_path / "far.tif", LAND, AREA)


def test_an_srtm_tile_may_stay_packed(tmp_path):
    tile = tmp_path / "N44W072.hgt"
    np.arange(1201, dtype=">i2").repeat(1201).tofile(tile)  # each pixel holds its row
    shutil.make_archive(tmp_path / "zip" / "N44W072.SRTMGL3.hgt", "zip", tmp_path, tile.name)
    (tmp_path / "gz").mkdir()
    (tmp_path / "gz" / "N44W072.hgt.gz").write_bytes(gzip.compress(tile.read_bytes(), 1))
    for path in tile, tmp_path / "zip", tmp_path / "gz":
        assert read_elevation(path, LAND, AREA).between(0, 0) == (840, 840)  # 0.7° from the top
    assert len(list((tmp_path / "gz").iterdir())) == 1


def test_an_srtm_tile_gives_the_towns_and_the_summit_their_heights(shared_data):
    tile = shared_data / "terrain" / "N44W072.hgt"
    area = -20e3, -12e3, 35e3, 5e3
    ground = read_elevation(tile, LAND, area)
    assert ground.highest_m.max() == 1_908  # Mount Washington
    for lat, lon, height_m in [(44.28034, -71.68814, 441), (44.21339, -71.91092, 178)]:
        lowest_m, highest_m = ground.between(*LAND.to_xy(lat, lon))
        assert height_m - 15 < lowest_m <= height_m <= highest_m < height_m + 15
    x_m, y_m = places(area)
    lowest_m, highest_m = ground.between(x_m, y_m)
    truth_m = pixel_under(tile, LAND, x_m, y_m)
    assert ((lowest_m <= truth_m) & (truth_m <= highest_m)).all()


@pytest.mark.parametrize(
    ("base_m", "far_m", "options", "surface_m"),
    [
        (10, -200, {}, 0),
        (10, -4000, {}, 0),
        (10, -9999, {}, np.nan),
        (10, -9999, {"voids_are_sea": True}, 0),
        (-4, -200, {}, -4),  # a polder
        (-420, -430, {}, -430),
        (-420, -700, {}, np.nan),
        (-420, -700, {"water_level_m": -435}, -435),
        (190, 20, {"water_level_m": 183}, 183),
    ],
)
def test_water_covers_what_is_below_it(tmp_path, base_m, far_m, options, surface_m):
    heights = np.full((40, 40), base_m, np.int16)
    heights[:, 28:] = far_m
    ground = read_elevation(write(tmp_path / "a.tif", heights, 1e-3), LAND, AREA, **options)
    assert ground.between(0, 0) == (base_m, base_m)
    np.testing.assert_array_equal(ground.between(1200, 0), [surface_m] * 2)
    assert bool(ground.notes) == (not options and far_m != -9999)


def test_a_sea_of_voids_takes_no_land_away(tmp_path):
    heights = np.full((20, 20), -32768, np.int16)
    heights[10, 10] = 40
    path = write(tmp_path / "rock.tif", heights, 5, "EPSG:32619")
    ground = read_elevation(path, LAND, AREA, voids_are_sea=True)
    assert (ground.highest_m.max(), ground.highest_m.min(), ground.lowest_m.min()) == (40, 0, 0)


def test_heights_from_the_ellipsoid_are_not_mixed_with_others(tmp_path):
    level = np.full((60, 30), 100, np.int16)
    west = write(tmp_path / "west.tif", level + 37, 1e-3, "EPSG:4979", shift=(-15, 0))
    write(tmp_path / "east.tif", level, 1e-3, "EPSG:4326+5773", shift=(15, 0))
    with pytest.raises(InputError, match=r"west\.tif counts .* ellipsoid, and east\.tif"):
        read_elevation(tmp_path, LAND, AREA)
    assert read_elevation(west, LAND, AREA).between(-500, 0) == (137, 137)
    with pytest.raises(InputError, match="set water_level_m"):
        read_elevation(write(west, level - 80, 1e-3, "EPSG:4979"), LAND, AREA)
    with pytest.raises(InputError, match="depths"):
        read_elevation(write(west, level, 1e-3, "EPSG:4326+5715"), LAND, AREA)


@pytest.mark.parametrize("side", [4, 60])
def test_a_raster_of_errors_is_not_merged_with_low_ground(tmp_path, side):
    write(tmp_path / "dem.tif", np.full((60, 60), 8, np.float32), 1e-3)
    write(tmp_path / "other_survey.tif", np.full((60, 60), 10, np.float32), 1e-3)
    assert read_elevation(tmp_path, LAND, AREA).between(0, 0) == (8, 10)
    write(tmp_path / "hem.tif", np.full((side, side), 1.5, np.float32), 1e-3)
    with pytest.raises(InputError, match=r"hem\.tif and dem\.tif give different heights"):
        read_elevation(tmp_path, LAND, AREA)
