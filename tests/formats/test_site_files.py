import json

import pandas as pd
import pytest
from gis_files import folder, placemark, write_kml, write_layer, zipped
from shapely import LineString, MultiPoint, Point, box
from shapely.geometry import mapping
from test_sites import PLAIN, assert_plain

from desim.core.errors import InputError
from desim.formats.sites import read_sites

POINTS = [Point(136.96, 37.05), Point(136.9, 37.1)]
BUILDINGS = [point.buffer(1e-4, cap_style="square") for point in POINTS]
COLUMNS = {"name": ["École", "山の家"], "people": [2024, 7]}
ROWS = [
    ["name", "lat", "lon", "people"],
    ["École", 37.05, 136.96, 2024],
    ["山の家", 37.1, 136.9, 7],
]
ROAD = LineString(POINTS)


def write_sheets(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            pd.DataFrame(rows).to_excel(
                book, sheet_name=name, header=False, index=False, startrow=1
            )
    return path


def write_text(path, text):
    path.write_text(text, "utf-8")
    return path


def kml(path):
    school = placemark("École", POINTS[0], **{"Number of people": "2,024"})
    hut = placemark("山の家", BUILDINGS[1], **{"Number of people": 7})
    return write_kml(path, folder("Town", school, placemark("Road", ROAD)), folder("Hills", hut))


def geopackage(path):
    write_layer(path, [ROAD], {"name": ["Road"]}, layer="roads")
    return write_layer(path, BUILDINGS, COLUMNS, layer="shelters")


def outlines(path):
    shapes = [BUILDINGS[0], MultiPoint([(136.8, 37.1), (136.9, 37.1), (137, 37.1)])]
    features = [
        {"geometry": mapping(shape), "properties": {"name": name, "people": people}}
        for shape, name, people in zip(shapes, *COLUMNS.values(), strict=True)
    ]
    return write_text(path, json.dumps({"features": features}))


TAGS = ["#loc+name", "#geo+lat", "#geo+lon", "#affected"]
MERGED = [["Name", "Coordinates", None, "People"], [None, "Lat", "Lon", None], *ROWS[1:]]
WKT = f'WKT,name,people\n{POINTS[0].wkt},École,2024\n"{BUILDINGS[1].wkt}",山の家,7\n'
WRITERS = {
    "book.xlsx": lambda path: write_sheets(
        path, Notes=[["Name", "Of each site"]], List=[["Open", "", "", ""], *ROWS]
    ),
    "merged.xlsx": lambda path: write_sheets(path, List=MERGED),
    "map.kml": kml,
    "map.kmz": kml,
    "points.shp": lambda path: write_layer(path, POINTS, COLUMNS, "EPSG:6675"),
    "zipped.shp": lambda path: zipped(write_layer(path, POINTS, COLUMNS)),
    "layers.gpkg": geopackage,
    "outlines.geojson": outlines,
    "shapes.csv": lambda path: write_text(path, WKT),
    "hxl_rows.json": lambda path: write_text(path, json.dumps([list("abcd"), TAGS, *ROWS[1:]])),
    "hxl_objects.json": lambda path: write_text(
        path, json.dumps([dict(zip(TAGS, row, strict=True)) for row in ROWS[1:]])
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_sites(tmp_path, name):
    assert_plain(read_sites(WRITERS[name](tmp_path / name)))


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: read_sites(write_text(tmp_path / "sites.csv", text), **options)


def test_the_waypoints_of_gpx_are_its_sites(tmp_path):
    pytest.importorskip("pyogrio")
    stops = '<wpt lat="37.05" lon="136.96"><name>École</name></wpt>'
    walk = '<trk><trkseg><trkpt lat="1" lon="2"/><trkpt lat="1" lon="3"/></trkseg></trk>'
    path = write_text(tmp_path / "a.gpx", f'<gpx version="1.1">{stops}{walk}</gpx>')
    sites = read_sites(path, people_per_site=5)
    assert (sites.names, sites.lat[0]) == (("École",), 37.05)


def test_a_site_lies_inside_its_outline_even_round_a_courtyard(tmp_path):
    cloister = box(136.9, 37.1, 136.901, 37.101) - box(136.9001, 37.1001, 136.9009, 37.1009)
    sites = read_sites(write_layer(tmp_path / "a.gpkg", [cloister], {"people": [1]}))
    assert cloister.contains(Point(sites.lon[0], sites.lat[0]))


def test_one_of_several_lists_is_chosen_by_name(tmp_path):
    book = write_sheets(tmp_path / "a.xlsx", Monday=ROWS[:2], Tuesday=ROWS)
    layers = write_layer(tmp_path / "a.gpkg", POINTS[:1], {"people": [1]}, layer="Monday")
    write_layer(layers, POINTS, COLUMNS, layer="Tuesday")
    for path in book, layers:
        with pytest.raises(InputError, match="set layer to one of: Monday, Tuesday"):
            read_sites(path)
        assert_plain(read_sites(path, layer="tuesday"))
    assert read_sites(kml(tmp_path / "a.kml"), layer="Hills").names == ("山の家",)
    with pytest.raises(InputError, match="no sheets or layers"):
        read_sites(write_text(tmp_path / "a.csv", PLAIN), layer="Monday")


def test_a_shapefile_with_parts_missing_says_what_it_needs(tmp_path):
    columns = {"name": ["学校", "山の家"], "people": [1, 2]}
    path = write_layer(tmp_path / "a.shp", POINTS, columns, "EPSG:32653", encoding="cp932")
    path.with_suffix(".cpg").unlink()
    with pytest.raises(InputError, match="set encoding"):
        read_sites(path)
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match="set crs"):
        read_sites(path, encoding="cp932")
    assert read_sites(path, encoding="cp932", crs="EPSG:32653").names == ("学校", "山の家")
    with pytest.raises(InputError, match=r"give a\.shp"):
        read_sites(path.with_suffix(".dbf"))
    path.with_suffix(".shx").unlink()
    with pytest.raises(InputError, match=r"needs its \.shx"):
        read_sites(path)


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "kml", "kmz", "gpx", "gpkg", "zip", "csv"])
def test_a_page_saved_in_place_of_the_data_is_refused_in_one_line(tmp_path, suffix):
    with pytest.raises(InputError, match=f"a.{suffix}: .*; ") as refusal:
        read_sites(write_text(tmp_path / f"a.{suffix}", "<html>\nLog in</html>"))
    assert "\n" not in str(refusal.value)


def test_only_the_files_of_a_gis_need_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("desim.formats.tables.files.find_spec", lambda _: None)
    for name in "book.xlsx", "outlines.geojson":
        assert_plain(read_sites(WRITERS[name](tmp_path / name)))
    with pytest.raises(InputError, match=r'pip install ".\[gis\]"'):
        read_sites(write_text(tmp_path / "a.kml", "<kml/>"))


def hourly(heading):
    lines = [
        f"École,37.05,136.96,{school},2024-01-11 {hour}:00\n"
        f"山の家,37.1,136.9,{hut},2024-01-11 {hour}:00\n"
        for hour, school, hut in [(10, 5, 90), (12, 2024, 7), (11, 3000, 8)]
    ]
    return f"name,lat,lon,people,{heading}\n" + "".join(lines)


def test_a_list_that_repeats_each_hour_gives_each_site_once_or_names_the_repeats(read):
    sites = read(hourly("Report time"))
    assert_plain(sites)
    assert "as last reported: École (3 times)" in sites.notes[0]
    with pytest.raises(InputError, match=r"École \(3 times\), 山の家 \(3 times\)"):
        read(hourly("wave"))


@pytest.mark.parametrize("tag", ["#affected+hh", "#affected+killed", "#capacity"])
def test_a_tag_outranks_its_heading(read, tag):
    text = PLAIN.replace("people\n", f"Population\n#loc+name,#geo+lat,#geo+lon,{tag}\n")
    with pytest.raises(InputError, match="no column of head counts") as refusal:
        read(text)
    assert f"Population ({tag})" in str(refusal.value)
    assert_plain(read(text, people_column="Population"))


def ranked(read, heading, cells, **options):
    rows = "".join(f"37.{n},136.9,5,{cell}\n" for n, cell in enumerate(cells.split(",")))
    return read(f"lat,lon,people,{heading}\n{rows}", priority_column=heading, **options).priority


@pytest.mark.parametrize(
    ("heading", "cells", "order", "levels"),
    [
        ("priority", "2,1,,3", None, [2, 3, 0, 1]),
        ("priority", "P2,P1,0,P3", None, [2, 3, 0, 1]),
        ("hospital", "0,1,0,0", None, [0, 1, 0, 0]),
        ("hospital", "no,Yes,no,", None, [0, 1, 0, 0]),
        ("need", "medium,Critical,low,high", None, [1, 3, 0, 2]),
        ("need score", "2.5,10,0,1", None, [2, 3, 0, 1]),
        ("priority", "1,5,1,1", "highest", [1, 2, 1, 1]),
        ("type", "clinic,Hospital,school,", "hospital, clinic", [1, 2, 0, 0]),
    ],
)
def test_priorities_put_the_hospital_first(read, heading, cells, order, levels):
    assert ranked(read, heading, cells, priority_order=order).tolist() == levels


@pytest.mark.parametrize("cells", ["1,5,1,1", "clinic,hospital", "1,high"])
def test_a_doubtful_order_is_asked_for(read, cells):
    with pytest.raises(InputError, match="priority_order"):
        ranked(read, "priority", cells)
    assert read(PLAIN).priority.tolist() == [0, 0]
