import json
import math

import numpy as np
import pytest
import shapely
from gis_files import folder, placemark, write_kml, write_layer, zipped
from shapely import LineString, Point, Polygon, box
from shapely.geometry import mapping

from desim.core.errors import InputError
from desim.formats.sites import read_sites
from desim.formats.zones import read_zones
from desim.models.places.geodesy import LocalMap

LAND = LocalMap(44.3, -71.7)
AIRFIELD = box(-71.70, 44.30, -71.69, 44.31)
PRISON = box(-71.75, 44.25, -71.74, 44.26)
CENTRE = {"type": "Point", "coordinates": [-71.7, 44.3]}


def write_json(path, *features):
    listed = [
        {"type": "Feature", "geometry": geometry, "properties": properties}
        for geometry, properties in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": listed}))
    return path


@pytest.fixture
def read(tmp_path):
    def read(geometry, land=LAND, **properties):
        if not isinstance(geometry, dict | list | None):
            geometry = mapping(geometry)
        return read_zones(write_json(tmp_path / "zones.json", (geometry, properties)), land)

    return read


def in_folders(path):
    inner = folder('The "B" list', placemark("Prison", LineString(PRISON.exterior)))
    pin = placemark("Tower", AIRFIELD.centroid)
    return write_kml(path, folder("A", placemark("Airfield", AIRFIELD), pin, inner), folder("C"))


def in_layers(path):
    write_layer(path, [AIRFIELD], {"NAME": ["Airfield"]}, layer="one")
    return write_layer(path, [PRISON], {"zone_name": ["Prison"]}, "EPSG:32619", layer="two")


def as_shapefile(path):
    return write_layer(path, [AIRFIELD, PRISON], {"Name": ["Airfield", "Prison"]}, "EPSG:3437")


def as_geojson(path):
    far = mapping(box(100, -45, 110, -40)), {"name": "Antipodes"}
    named = (mapping(AIRFIELD), {"name": "Airfield"}), (mapping(PRISON), {"identifier": "Prison"})
    return write_json(path, *named, far)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("zones.geojson", as_geojson),
        ("zones.kml", in_folders),
        ("zones.kmz", in_folders),
        ("zones.gpkg", in_layers),
        ("zones.shp", as_shapefile),
        ("zones.shp", lambda path: zipped(as_shapefile(path))),
    ],
)
def test_every_format_gives_the_same_zones(tmp_path, name, write):
    zones = read_zones(write(tmp_path / name), LAND).zones
    assert [zone.name for zone in zones] == ["Airfield", "Prison"]
    for zone, shape in zip(zones, [AIRFIELD, PRISON], strict=True):
        lon, lat = shapely.get_coordinates(shape).T
        corners = Polygon(np.column_stack(LAND.to_xy(lat, lon)))
        assert zone.outline.hausdorff_distance(corners) < 0.2
        assert (zone.floor_m, zone.top_m) == (0, math.inf)


@pytest.mark.parametrize("radius_m", [20, 3_500])
def test_a_circle_is_covered_whole_with_little_to_spare(read, radius_m):
    (zone,) = read(CENTRE | {"extent": {"subType": "Circle", "radius": radius_m}}).zones
    assert zone.outline.exterior.distance(Point(0, 0)) >= radius_m
    assert zone.outline.area < 1.02 * math.pi * radius_m**2
    assert read(CENTRE, radius_m=radius_m).zones == (zone,)


@pytest.mark.parametrize(
    ("changes", "heights_m"),
    [
        ({}, (50, 150)),
        ({"uom": "ft"}, (15.24, 45.72)),
        ({"lowerReference": "AMSL"}, (0, 150)),
        ({"upperReference": "WGS84"}, (50, math.inf)),
        ({"uom": "FL"}, (0, math.inf)),
        ({"lower": 200}, (0, math.inf)),
    ],
)
def test_only_plain_heights_above_the_ground_leave_air_open(read, changes, heights_m):
    layer = {"lower": 50, "upper": 150, "lowerReference": "AGL", "upperReference": "AGL"}
    (zone,) = read(mapping(AIRFIELD) | {"layer": layer | changes}).zones
    assert (zone.floor_m, zone.top_m) == pytest.approx(heights_m)


def test_holes_crossings_and_long_edges_keep_their_shape(read):
    (ring,) = read(AIRFIELD.buffer(0.02) - AIRFIELD).zones
    assert not ring.outline.contains(Point(100, 100))
    bow_tie = Polygon([(-71.7, 44.3), (-71.6, 44.4), (-71.6, 44.3), (-71.7, 44.4)])
    assert [zone.outline.is_valid for zone in read(bow_tie).zones] == [True, True]
    (long,) = read(box(-72.7, 44.3, -70.7, 44.5)).zones  # its south edge follows the parallel
    assert long.outline.exterior.distance(Point(0, 0)) < 0.2


def test_a_zone_across_the_antimeridian_stays_small(read):
    across = Polygon([(179.99, -16.8), (-179.99, -16.8), (-179.99, -16.79), (179.99, -16.79)])
    (zone,) = read(across, LocalMap(-16.8, -179.9)).zones
    assert zone.outline.area == pytest.approx(2_132 * 1_107, rel=0.01)


def test_an_unrestricted_zone_is_open_unless_it_has_hours(read):
    assert read(AIRFIELD, type="NO_RESTRICTION").zones == ()
    assert read(AIRFIELD, type="NO_RESTRICTION", limitedApplicability=[{"schedule": []}]).zones


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        (CENTRE, "feature 1, Mast: a point or an open line closes no area"),
        (LineString([(-71.7, 44.3), (-71.6, 44.3)]), "closes no area"),
        (None, "no outline"),
        (CENTRE | {"extent": {"radius": "wide"}}, "the radius must be metres"),
        ({"type": "Polygon", "coordinates": [[1, 2]]}, "not a valid GeoJSON geometry"),
        (box(44.3, -71.7, 44.31, -71.69), "no zone lies within 500 km .* longitude first"),
        (box(3e5, 49e5, 4e5, 50e5), "not degrees"),
        ([{"horizontalProjection": {}}], "ED-269"),
    ],
)
def test_a_zone_that_cannot_be_placed_is_never_dropped(read, geometry, message):
    with pytest.raises(InputError, match=message):
        read(geometry, name="Mast")


def test_the_example_of_ed_318(shared_data):
    path = shared_data / "airspace" / "ed318_example_collection.json"
    listed = read_zones(path, LocalMap(50.122901, 2.636866))
    assert [(zone.name, zone.floor_m, zone.top_m) for zone in listed.zones] == [
        ("LFPG-2", 50, 150),
        ("LFPG-2", 0, 50),
        ("Fictitious circle", 50, 150),
    ]
    assert listed.zones[2].outline.exterior.distance(Point(0, 0)) == pytest.approx(3_500, abs=1)
    assert listed.notes == ("taken as closed at all hours, though the file gives times: LFPG-2",)


@pytest.mark.parametrize("land", [LAND, LocalMap(35, 137), LocalMap(-16.8, 179.5), LocalMap(86, 0)])
@pytest.mark.parametrize(
    "world",
    [
        box(-180, -90, 180, 90),
        box(-179.9, -89.9, 179.9, 89.9).segmentize(100),
        box(-179.9, -40, 179.9, 89),
    ],
)
def test_a_zone_round_the_world_keeps_its_hole(read, land, world):
    zones = read(world - Point(land.lon, land.lat).buffer(0.02), land).zones
    closed = shapely.union_all([zone.outline for zone in zones])
    assert shapely.contains_xy(closed, [0, 9e3, -9e3, 1e5], 0).tolist() == [False] + 3 * [True]


def test_a_band_round_the_world_is_no_sliver_across_the_antimeridian(read):
    (zone,) = read(box(-179.9, 40, 179.9, 50) - AIRFIELD).zones
    assert zone.outline.contains(Point(-500, 0))
    (zone,) = read(box(-180, 40, 180, 50)).zones
    assert zone.outline.contains(Point(0, 0))


def ring(shape):
    points = " ".join(f"{x},{y}" for x, y in shape.exterior.coords)
    return f"<LinearRing>\n<coordinates>{points}</coordinates>\n</LinearRing>\n"


@pytest.mark.parametrize("name", ["zones.kml", "zones.kmz"])
def test_kml_loses_no_ring_and_no_linked_zone_in_silence(tmp_path, name):
    def read_kml(outer, inner, *more):
        rings = f"<outerBoundaryIs>{outer}</outerBoundaryIs>"
        rings += f"<innerBoundaryIs>{inner}</innerBoundaryIs>"
        mark = f"<Placemark><Polygon>{rings}</Polygon></Placemark>"
        return read_zones(write_kml(tmp_path / name, mark, *more), LAND).zones

    outer = ring(box(-72, 44, -71, 45))
    (zone,) = read_kml(outer, ring(AIRFIELD) + ring(PRISON))
    assert len(zone.outline.interiors) == 2
    with pytest.raises(InputError, match="two rings"):
        read_kml(outer + ring(box(-73, 44, -72.5, 45)), ring(PRISON))
    with pytest.raises(InputError, match="links to further zones"):
        read_kml(
            outer, ring(PRISON), "<NetworkLink><Link><href>more.kml</href></Link></NetworkLink>"
        )


@pytest.mark.parametrize(
    "mark",
    [
        {"exceededTransferLimit": True},
        {"properties": {"exceededTransferLimit": True}},
        {"numberMatched": 2},
    ],
)
def test_a_download_that_was_cut_short_is_refused(tmp_path, mark):
    path = write_json(tmp_path / "zones.json", (mapping(AIRFIELD), {}))
    whole = json.loads(path.read_text()) | {"exceededTransferLimit": False, "numberMatched": 1}
    path.write_text(json.dumps(whole))
    assert read_zones(path, LAND).zones
    path.write_text(json.dumps(whole | mark))
    with pytest.raises(InputError, match="zones are missing"):
        read_zones(path, LAND)
    with pytest.raises(InputError, match="zones are missing"):
        read_sites(path, people_per_site=1)
