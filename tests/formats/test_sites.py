import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod, Transformer

from desim.core.errors import InputError
from desim.formats.sites import MAX_SITES, read_sites
from desim.formats.tables.numbers import coordinate, head_count
from desim.models.places.geodesy import LocalMap, central_site

PLAIN = "name,lat,lon,people\nÉcole,37.05,136.96,2024\n山の家,37.1,136.9,7\n"
BODY = PLAIN.partition("\n")[2]
UTM = Transformer.from_crs(4326, 32653, always_xy=True).transform([136.96, 136.9], [37.05, 37.1])


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        path = tmp_path / "sites.txt"
        path.write_bytes(text.encode(saved_as))
        return read_sites(path, **options)

    return read


def geojson(points=((136.96, 37.05), (136.9, 37.1)), kind="Point", **members):
    properties = [{"Name": "École", "Population": 2024.0}, {"Name": "山の家", "Population": "7"}]
    features = [
        {"type": "Feature", "properties": one, "geometry": at and {"type": kind, "coordinates": at}}
        for one, at in zip(properties, points, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


def projected(header="name,northing,easting,people"):
    (x1, x2), (y1, y2) = UTM
    return f"{header}\nÉcole,{y1},{x1},2024\n山の家,{y2},{x2},7\n"


def assert_plain(sites):
    assert sites.names == ("École", "山の家")
    assert sites.lat == pytest.approx([37.05, 37.1], abs=1e-7)
    assert sites.lon == pytest.approx([136.96, 136.9], abs=1e-7)
    assert sites.people.tolist() == [2024, 7]


SAME_SITES = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "accents apart": PLAIN.replace("É", "E\u0301"),
    "old mac": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", " , "),
    "decimal commas": "sep=;\n"
    + PLAIN.replace(",", ";").replace(".", ",").replace("2024", "2.024"),
    "grouped": PLAIN.replace("2024", '"2,024 people"'),
    "title and empty rows": "Open shelters, by name\n,,,\n\n" + PLAIN.replace("\n", "\n,,,\n"),
    "trailing separators": "name,lat,lon,people\n" + BODY.replace("\n", ",\n"),
    "header repeated": PLAIN.replace("山", "name,lat,lon,people\n山"),
    "totals": PLAIN + "Total,74.15,273.86,2031\n",
    "long headings": "Shelter Name,LATITUDE (deg),Longitude_WGS84,Number of people\n" + BODY,
    "spanish": "Nombre,Latitud,Longitud,Población 2023\n" + BODY,
    "japanese": "名称,緯度,経度,避難者数\n" + BODY.replace(",7", ",７人"),
    "hxl": "a,b,c,d\n#loc +name,#geo+lat,#geo+lon,#affected+total\n" + BODY,
    "hxl alone": "#loc+name,#geo+lat,#geo+lon,#population\n" + BODY,
    "x and y": "name,Y,X,people\n" + BODY,
    "minutes": PLAIN.replace("37.05", "37°03′N").replace("136.96", "136°57′36″ E"),
    "geojson": geojson(),
    "multipoints": geojson([[[136.96, 37.05, 4.0]], [[136.9, 37.1, 9.0]]], "MultiPoint"),
    "projected geojson": geojson(
        list(zip(*UTM, strict=True)), crs={"type": "name", "properties": {"name": "EPSG:32653"}}
    ),
}


@pytest.mark.parametrize("form", SAME_SITES)
def test_every_form_gives_the_same_sites(read, form):
    assert_plain(read(SAME_SITES[form]))


@pytest.mark.parametrize(
    ("text", "saved_as", "options"),
    [
        (PLAIN, "utf-16", {"encoding": "utf-16"}),
        (PLAIN, "utf-16-le", {"encoding": "utf-16-le"}),
        (projected(), "utf-8", {"crs": "EPSG:32653"}),
        (geojson(list(zip(*UTM, strict=True))), "utf-8", {"crs": "EPSG:32653"}),
        (PLAIN.replace("people", "capacity"), "utf-8", {"people_column": "Capacity"}),
        (
            PLAIN.replace("people", "population density"),
            "utf-8",
            {"people_column": "population density"},
        ),
        (PLAIN.replace("people", "people,population"), "utf-8", {"people_column": "people"}),
        (PLAIN.replace("lat", "רוחב"), "utf-8", {"lat_column": "רוחב"}),
        (PLAIN.replace(",7", ",n/a"), "utf-8", {"people_per_site": 7}),
        ("name,lon,lat,people\n" + BODY, "utf-8", {"lat_column": "lon", "lon_column": "lat"}),
    ],
)
def test_the_message_names_the_setting_that_makes_the_file_work(read, text, saved_as, options):
    with pytest.raises(InputError, match=".*".join(options)):
        read(text, saved_as)
    assert_plain(read(text, saved_as, **options))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (" \n", {}, "empty"),
        ("name,lat,lon,people\n", {}, "no sites"),
        ("a,b,c\nSchool,1,2\n", {}, "lat_column and lon_column; the columns are: a, b, c"),
        (PLAIN, {"name_column": "title"}, "not a column; the columns are: name, lat"),
        (PLAIN, {"encoding": "klingon"}, "no encoding named"),
        (PLAIN, {"crs": "mercator-ish"}, "set crs"),
        (PLAIN, {"crs": "EPSG:32653"}, "look like degrees"),
        (PLAIN, {"people_per_site": -1}, "people_per_site"),
        (PLAIN.replace("2024", "2,024"), {}, "line 2: 5 cells"),
        (PLAIN.replace("2024", "2,024").replace("\n", ",\n"), {}, "line 2: 6 cells"),
        (PLAIN.replace("2024", "2.024"), {}, "line 2, people: '2.024' may be a fraction"),
        (PLAIN.replace("2024", "5000001"), {}, "line 2, people: .*5,000,000"),
        (PLAIN.replace("37.1,", "371,"), {}, "line 3: latitude 371, .* out of range"),
        (PLAIN.replace("37.1,", "37.1E,"), {}, "line 3: '37.1E' is not a latitude"),
        (PLAIN.replace("École", '"École'), {}, "line 2: not valid CSV"),
        (projected("name,easting,northing,people"), {"crs": "EPSG:32653"}, "outside the area"),
        (projected("name,X,Y,people"), {"crs": "EPSG:6675"}, "set lat_column to the northings"),
        ("y;x\n4.100.000;674.250\n", {"crs": "EPSG:32653"}, "thousands separator"),
        (geojson([(37.05, 136.96), (37.1, 136.9)]), {}, "feature 1: .* longitude must come first"),
        (geojson([[[0, 1], [1, 1]]] * 2, "LineString"), {}, "feature 1: a line, not a point"),
        (geojson()[:-9], {}, "not valid JSON"),
        ('{"features": [3]}', {}, "object for each feature"),
        ('{"type": "Topology"}', {}, "not a GeoJSON"),
        pytest.param("lat,lon\n" + "1,1\n" * (MAX_SITES + 1), {}, "limit of 20,000", id="long"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(read, text, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(text, **options)
    assert "sites.txt" in str(refusal.value) or "people_per_site" in options
    assert "\n" not in str(refusal.value)


def test_missing_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "sites.csv"
    with pytest.raises(InputError, match="no such file"):
        read_sites(path)
    with path.open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(InputError, match="100 MB"):
        read_sites(path)


def test_rows_without_coordinates_are_counted_and_twins_are_kept(read):
    sites = read(PLAIN + "A,,,5\nB,0,0,5\nC,37.1,,5\n山の家,37.1,136.9,0\n")
    assert sites.names == ("École", "山の家", "山の家")
    assert sites.notes[0] == "skipped 3 rows (line 4, line 5, line 6) without coordinates"
    assert sites.notes[1].endswith("山の家 (2 times)")
    assert "feature 2" in read(geojson([(136.96, 37.05), None])).notes[0]


def test_a_site_with_a_lost_sign_is_pointed_out(read):
    assert read(PLAIN).notes == ()
    (note,) = read(PLAIN + "A,37.2,136.9,1\nLost,-37.1,136.9,1\n").notes
    assert "Lost" in note
    assert "École" not in note


@given(st.integers(0, 5_000_000), st.sampled_from(["", *",. '"]), st.sampled_from(",."))
@settings(derandomize=True, deadline=None)
def test_a_grouped_count_is_read_right_unless_it_could_be_a_fraction(count, group, mark):
    for people in (count, count // 1000 * 1000):
        cell = f"{people:,}".replace(",", group)
        if cell.count(mark) == 1:
            with pytest.raises(InputError, match="fraction"):
                head_count(cell, mark)
        else:
            assert head_count(cell, mark) == people


@pytest.mark.parametrize(
    ("cell", "people"),
    [
        ("120.0", 120),
        ("1,200.00", 1200),
        ("1,20,000", 120_000),
        ("120 Personas", 120),
        ("١٢٠", 120),
    ],
)
def test_counts_as_people_write_them(cell, people):
    assert head_count(cell, ".") == people


@pytest.mark.parametrize(
    "cell",
    ["12.5", "1,5", "12,0000", "-3", "50-80", "<10", "2k", "3万", "120²", "120 families", "1e3"],
)
def test_a_doubtful_count_is_refused(cell):
    with pytest.raises(InputError):
        head_count(cell, ".")


@pytest.mark.parametrize("cell", ["−0,51", "0.51 W", "W0.51°", "-0°30'36\"", "0 30.6 W", "-5.1e-1"])
def test_western_longitudes_keep_their_sign(cell):
    assert coordinate(cell, "EW") == pytest.approx(-0.51)


@pytest.mark.parametrize(
    ("file", "options", "count", "people", "south", "east"),
    [
        ("nanao_open_shelters_2024-01-11.csv", {}, 28, 1888, 37.0124, 137.0463),
        ("nanao_open_shelters_epsg6675.geojson", {}, 28, 1888, 37.0124, 137.0463),
        ("ign_valencia_municipios.csv", {"encoding": "cp1252"}, 266, 2_605_757, 38.7664, -0.1207),
        ("wfp_markets_nic_hxl.csv", {"people_per_site": 10}, 24, 240, 11.93, -83.67),
        ("jerusalem_public_shelters.geojson", {"people_per_site": 10}, 215, 2150, 31.7464, 35.2409),
    ],
)
def test_public_lists_need_one_setting_at_most(
    shared_data, file, options, count, people, south, east
):
    path = shared_data / "places" / file
    for setting in options:
        with pytest.raises(InputError, match=f"set {setting}"):
            read_sites(path)
    sites = read_sites(path, **options)
    assert (len(sites.names), sites.people.sum()) == (count, people)
    assert (sites.lat.min(), sites.lon.max()) == pytest.approx((south, east), abs=1e-4)


def test_projected_points_match_the_degrees_in_their_properties(shared_data):
    path = shared_data / "places" / "nanao_open_shelters_epsg6675.geojson"
    points, properties = read_sites(path), read_sites(path, lat_column="緯度", lon_column="経度")
    assert points.lat == pytest.approx(properties.lat, abs=1e-6)
    assert points.lon == pytest.approx(properties.lon, abs=1e-6)


@pytest.mark.parametrize(("lat", "lon"), [(37.05, 136.96), (-16.8, 179.99), (78.2, 15.6)])
def test_the_local_map_keeps_distance_and_bearing(lat, lon):
    bearings_deg = np.array([0.0, 90, 200])
    lons, lats, _ = Geod(ellps="WGS84").fwd([lon] * 3, [lat] * 3, bearings_deg, [20e3] * 3)
    local = LocalMap(lat, lon)
    x_m, y_m = local.to_xy(np.array(lats), np.array(lons))
    assert x_m == pytest.approx(20e3 * np.sin(np.radians(bearings_deg)), abs=1e-3)
    assert y_m == pytest.approx(20e3 * np.cos(np.radians(bearings_deg)), abs=1e-3)
    np.testing.assert_allclose(local.to_lat_lon(x_m, y_m), [lats, lons], atol=1e-8)


def test_the_central_site_is_found_across_the_antimeridian():
    assert central_site(np.full(3, -17.0), np.array([179.0, -179.0, 179.9])) == 2
