import json
from dataclasses import replace

import numpy as np
import pytest
from pymavlink import mavwp
from pymavlink.dialects.v20 import common as mav

from desim.formats.flight_plans import (
    Fence,
    FenceCircle,
    Sortie,
    Stop,
    fence_file,
    qgc_plan,
    routes_geojson,
    waypoint_file,
)

SORTIE = Sortie(
    home_lat=37.05,
    home_lon=136.96,
    altitude_m=100,
    stops=(
        Stop("山の家", 37.0612345, 136.9712345, 42.5, 15.0),
        Stop("Gym", np.float64(37.07), np.float64(136.98), np.int64(10), np.float32(15.0)),
    ),
    return_speed_m_s=9.0,
)


def load(sortie, folder):
    path = folder / "sortie.waypoints"
    path.write_text(waypoint_file(sortie))
    loader = mavwp.MAVWPLoader()
    return [loader.wp(index) for index in range(loader.load(str(path)))]


def test_pymavlink_reads_the_mission_that_was_flown(tmp_path):
    home, *items = load(SORTIE, tmp_path)
    go, speed = mav.MAV_CMD_NAV_WAYPOINT, mav.MAV_CMD_DO_CHANGE_SPEED
    assert (home.x, home.y, home.frame, home.current) == (37.05, 136.96, mav.MAV_FRAME_GLOBAL, 1)
    assert [(i.command, i.param1, i.param2, i.x, i.y, i.z) for i in items] == [
        (mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 37.05, 136.96, 100),
        (go, 0, 0, 37.05, 136.96, 100),
        (speed, mav.SPEED_TYPE_GROUNDSPEED, 15, 0, 0, 0),
        (go, 42.5, 0, 37.0612345, 136.9712345, 100),
        (go, 10, 0, 37.07, 136.98, 100),
        (speed, mav.SPEED_TYPE_GROUNDSPEED, 9, 0, 0, 0),
        (go, 0, 0, 37.05, 136.96, 100),
        (mav.MAV_CMD_NAV_LAND, 0, 0, 37.05, 136.96, 0),
    ]
    assert {i.frame for i in items if i.command != speed} == {mav.MAV_FRAME_GLOBAL_RELATIVE_ALT}
    assert {(i.frame, i.param3) for i in items if i.command == speed} == {
        (mav.MAV_FRAME_MISSION, -1)
    }
    assert {line.count("\t") for line in waypoint_file(SORTIE).splitlines()[1:]} == {11}


@pytest.mark.parametrize("sortie", [SORTIE, replace(SORTIE, stops=())])
def test_both_files_hold_the_same_items(sortie, tmp_path):
    mission = json.loads(qgc_plan(sortie), parse_constant=pytest.fail)["mission"]
    for ours, read in zip(mission["items"], load(sortie, tmp_path)[1:], strict=True):
        params = [read.param1, read.param2, read.param3, read.param4, read.x, read.y, read.z]
        assert [param or 0 for param in ours["params"]] == params
        assert (ours["doJumpId"], ours["command"]) == (read.seq, read.command)
        assert ours["frame"] == read.frame
    assert mission["hoverSpeed"] == sortie.waypoints[0].ground_speed_m_s
    assert mission["plannedHomePosition"][:2] == [37.05, 136.96]


def test_the_plan_is_laid_out_as_the_public_sample(shared_data):
    sample = json.loads((shared_data / "formats" / "qgroundcontrol_sample.plan").read_text())
    plan = json.loads(qgc_plan(SORTIE))
    assert plan.keys() == sample.keys()
    assert plan["mission"].keys() == sample["mission"].keys()
    for key in ("fileType", "version", "geoFence", "rallyPoints"):
        assert plan[key] == sample[key]
    for key in ("version", "vehicleType", "globalPlanAltitudeMode"):
        assert plan["mission"][key] == sample["mission"][key]
    by_frame = {item["frame"]: item for item in sample["mission"]["items"]}
    for item in plan["mission"]["items"]:
        model = by_frame[item["frame"]]
        assert item.keys() == model.keys()
        assert [p is None for p in item["params"]] == [p is None for p in model["params"]]


def test_both_forms_of_a_geofence_hold_the_same_shapes(tmp_path):
    corners = [[37.0, 136.9], [37.0, 136.91], [37.01, 136.9]]
    fence = Fence(
        [corners], [FenceCircle(37.05, 136.96, 5000, stay_in=True), FenceCircle(37.02, 137, 80)]
    )
    path = tmp_path / "sortie.fence.txt"
    path.write_text(fence_file(fence))
    loader = mavwp.MAVWPLoader()
    loader.load(str(path))
    assert [(item.command, item.param1, item.x, item.y) for item in loader.wpoints] == [
        *((mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION, 3, *corner) for corner in corners),
        (mav.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, 5000, 37.05, 136.96),
        (mav.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION, 80, 37.02, 137),
    ]
    shapes = json.loads(qgc_plan(replace(SORTIE, fence=fence)))["geoFence"]
    assert shapes["polygons"] == [{"version": 1, "inclusion": False, "polygon": corners}]
    assert [(part["inclusion"], part["circle"]) for part in shapes["circles"]] == [
        (True, {"center": [37.05, 136.96], "radius": 5000}),
        (False, {"center": [37.02, 137], "radius": 80}),
    ]


def test_a_route_is_a_closed_line_with_longitude_first():
    (feature,) = json.loads(routes_geojson([(SORTIE, {"first": "山の家"})]))["features"]
    assert feature["properties"] == {"first": "山の家"}
    assert feature["geometry"] == {
        "type": "LineString",
        "coordinates": [
            [136.96, 37.05],
            [136.9712345, 37.0612345],
            [136.98, 37.07],
            [136.96, 37.05],
        ],
    }


def test_a_route_is_cut_at_the_antimeridian():
    sortie = Sortie(-16.8, 179.99, 100, [Stop("East", -16.9, -179.99, 0, 12)], 12)
    (feature,) = json.loads(routes_geojson([(sortie, {})]))["features"]
    assert feature["geometry"]["coordinates"] == [
        [[179.99, -16.8], [180, -16.85]],
        [[-180, -16.85], [-179.99, -16.9], [-180, -16.85]],
        [[180, -16.85], [179.99, -16.8]],
    ]
