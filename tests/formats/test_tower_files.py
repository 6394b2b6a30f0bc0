"""Lists of towers, as operators keep them and as OpenCelliD hands them out."""

import gzip
import json

import numpy as np
import pytest
from pytest import approx

import desim

SITES = desim.SiteList(("Town",), np.array([44.3]), np.array([-71.7]), np.array([100]))
HEADER = (
    "radio,mcc,net,area,cell,unit,lon,lat,range,samples,changeable,created,updated,averageSignal"
)
CELLS = [
    "LTE,310,260,7,25601,0,-71.700,44.300,900,50,1,1,2,0",
    "LTE,310,260,7,25602,0,-71.690,44.305,900,9,1,1,2,0",  # another sector, placed 1 km off
    "GSM,310,410,3,771,,-71.701,44.301,900,4,1,1,2,0",  # another operator on that mast
    "UMTS,310,410,3,90001,0,-71.650,44.330,900,7,1,1,2,0",
    "LTE,310,260,9,51201,0,-118.2,34.0,900,70,1,1,2,0",
]


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="towers.csv"):
        content = "\n".join(lines).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
        return tmp_path / name

    return save


def test_columns_give_figures_in_their_own_units_and_settings_fill_the_blanks(saved):
    path = saved(
        "Name;Lat;Lon;Status;Height (ft);Tx power (dBm);Frequency MHz;Backup hours;Backhaul",
        "A;44,30;-71,70;ON AIR;100;43,5;1800;;Fibre",
        "B;44,31;-71,71;On battery;;40;700;2,5;A",
        "C;44,32;-71,72;Out-of-service;50;40;700;0;",
        "Far;45,9;-71,72;?;50;40;700;0;",
    )
    towers = desim.TowerSettings(towers=path, backup_h=9).make_towers(SITES)
    assert towers.status == ("up", "backup", "down")
    assert towers.backhaul == ("", "A", "")
    assert towers.height_m == approx([30.48, 30, 15.24])
    assert towers.power_dbm == approx([43.5, 40, 40])
    assert towers.carrier_ghz == approx([1.8, 0.7, 0.7])
    assert towers.backup_h == approx([9, 2.5, 0])
    assert towers.assumed == (
        "a height of 30 m for 1 of 3 towers (mast_m=30)",
        "9 h of backup for 1 of 3 towers (backup_h=9)",
    )
    assert towers.notes == ("left out as beyond tower_range_m: Far",)


def test_a_heading_without_its_unit_is_not_guessed_at(saved):
    towers = desim.read_towers(saved("lat,lon,power,band,battery,state", "44.3,-71.7,20,3,80,NH"))
    assert np.isnan([towers.power_dbm, towers.carrier_ghz, towers.backup_h]).all()
    assert towers.status == ("",)


def test_a_map_of_towers(saved):
    point = {"type": "Point", "coordinates": [-71.7, 44.3]}
    feature = {"type": "Feature", "geometry": point, "properties": {"name": "A", "now": "down"}}
    path = saved(json.dumps({"type": "FeatureCollection", "features": [feature]}), name="t.geojson")
    towers = desim.read_towers(path, status_column="now")
    assert (towers.names, towers.status, towers.lat) == (("A",), ("down",), approx([44.3]))


@pytest.mark.parametrize("header", [[], [HEADER]])
@pytest.mark.parametrize("name", ["310.csv", "310.csv.gz"])
def test_opencellids_cells_become_the_masts_near_the_sites(saved, header, name):
    path = saved(*header, *CELLS, name=name)
    towers = desim.read_towers(path, near=SITES)
    assert towers.names == ("LTE 25601", "UMTS 90001")
    assert towers.lon == approx([-71.7, -71.65])
    assert np.isnan(towers.height_m).all()
    assert desim.read_towers(path, near=SITES, operator=410).names == ("UMTS 90001", "GSM 771")


def test_a_status_that_was_added_to_opencellids_file_is_kept(saved):
    rows = map(",".join, zip(CELLS, ["down", "down", "up", "backup", "up"], strict=True))
    towers = desim.read_towers(saved(f"{HEADER},status", *rows), near=SITES)
    assert towers.status == ("down", "backup", "up")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["lat,lon,status", "44.3,-71.7,damaged"], "line 2, status: 'damaged' is no status"),
        (["lat,lon,status", "44.3,-71.7,"], "write up, backup or down"),
        (["lat,lon,antennaHeightFt", "44.3,-71.7,5"], "line 2, ant.* is no height_m from 2"),
        (["lat,lon,height", "44.3,-71.7,tall"], "line 2, height: 'tall' is not a number"),
        (["name,lat,lon,backhaul", "Alp,44.3,-71.7,Alq"], "did you mean 'Alp'"),
        (["name,a,b", "A,44.3,-71.7"], "set tower_lat_column and tower_lon_column"),
        (["lat,lon", "10,10"], "no towers near the sites"),
        (["lat,lon,power_w", "44.3,-71.7,20"], "convert it to power_dbm"),
        ([line.replace(",", ";") for line in (HEADER, *CELLS)], "give the file as downloaded"),
        ([CELLS[0], CELLS[1].replace("44.305", "")], "a position is blank or out of range"),
        (CELLS[-1:], "no towers near the sites"),
        ([CELLS[0], CELLS[1].replace("44.305", "north")], "cannot be read"),
    ],
)
def test_what_cannot_be_told_is_refused(saved, lines, words):
    with pytest.raises(desim.InputError, match=words):
        desim.TowerSettings(towers=saved(*lines)).make_towers(SITES)


def test_a_download_that_broke_off_is_refused(saved):
    path = saved(*CELLS * 500, name="310.csv.gz")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(desim.InputError, match="download it again"):
        desim.read_towers(path, near=SITES)
