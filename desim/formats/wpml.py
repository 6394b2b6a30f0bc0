"""Sorties in DJI's WPML: a `.kmz` that holds a template, and the waylines that are flown."""

import io
import zipfile
from collections.abc import Mapping
from xml.etree import ElementTree

from desim.core.errors import InputError
from desim.formats.flight_plans import Sortie, Stop, commanded_m_s

# An element's children by tag: text, children of their own, or a list for a tag that repeats.
type Children = Mapping[str, "str | float | Children | list[Children]"]

_NAMESPACES = {
    "xmlns": "http://www.opengis.net/kml/2.2",
    "xmlns:wpml": "http://www.dji.com/wpmz/1.0.2",
}
_STOP = "toPointAndStopWithDiscontinuityCurvature"
_PASS = "toPointAndPassWithContinuityCurvature"
_CAMERAS = {77: 66}  # the Mavic 3 Enterprise's is built in
_OWN_PAYLOAD = 65534
_DAMPING_M = 0.2  # how far before a waypoint that is passed the drone may leave the straight line
_TRANSIT_M_S = 5.0  # to the first waypoint, and back to the line after a pause
_ALONG_THE_LINE: Children = {
    "wpml:waypointHeadingMode": "followWayline",
    "wpml:waypointHeadingPathMode": "followBadArc",  # the smaller turn
}


def wpml_archive(sortie: Sortie, drone_type: int, author: str = "desim") -> bytes:
    """The bytes of a `.kmz` for DJI Pilot 2. `drone_type` is DJI's number for the model.

    Raises `InputError` if a leg's speed is outside DJI's specification.
    """
    waypoints = sortie.waypoints
    for speed_m_s in map(commanded_m_s, waypoints):
        if not 1 <= speed_m_s <= 15:
            raise InputError(f"a leg is flown at {speed_m_s:g} m/s, and DJI takes 1 to 15 m/s")
    if len(waypoints) == 1:  # a route needs two
        waypoints.append(
            Stop("landing", waypoints[0].lat, waypoints[0].lon, 0, 1, sortie.altitude_m - 1)
        )
    config = _config(waypoints, drone_type)
    documents: dict[str, Children] = {
        "template.kml": {
            "wpml:author": author,
            "wpml:missionConfig": config,
            "Folder": _template(waypoints),
        },
        "waylines.wpml": {"wpml:missionConfig": config, "Folder": _waylines(waypoints)},
    }
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name, document in documents.items():
            # A ZipInfo has a fixed date, so that equal runs give equal files.
            files.writestr(zipfile.ZipInfo(f"wpmz/{name}"), _xml(document), zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def _config(waypoints: list[Stop], drone_type: int) -> Children:
    return {
        "wpml:flyToWaylineMode": "safely",
        "wpml:finishAction": "autoLand",
        "wpml:exitOnRCLost": "goContinue",  # the straight way home may cross a hill or a zone
        "wpml:executeRCLostAction": "landing",  # it applies after the last waypoint, over the pad
        "wpml:takeOffSecurityHeight": min(max(_height_m(waypoints[0]), 2), 1500),
        "wpml:globalTransitionalSpeed": _TRANSIT_M_S,
        "wpml:globalRTHHeight": max(map(_height_m, waypoints)),
        "wpml:droneInfo": {"wpml:droneEnumValue": drone_type, "wpml:droneSubEnumValue": 0},
        "wpml:payloadInfo": {
            "wpml:payloadEnumValue": _CAMERAS.get(drone_type, _OWN_PAYLOAD),
            "wpml:payloadPositionIndex": 0,
        },
    }


def _template(waypoints: list[Stop]) -> Children:
    def settings(stop: Stop) -> Children:
        return {
            "wpml:useGlobalHeight": 0,
            "wpml:ellipsoidHeight": _height_m(stop),
            "wpml:height": _height_m(stop),
            "wpml:useGlobalSpeed": 0,
            "wpml:useGlobalHeadingParam": 0,
            "wpml:useGlobalTurnParam": 0,
        }

    return {
        "wpml:templateType": "waypoint",
        "wpml:templateId": 0,
        "wpml:waylineCoordinateSysParam": {
            "wpml:coordinateMode": "WGS84",
            "wpml:heightMode": "relativeToStartPoint",
        },
        "wpml:autoFlightSpeed": max(map(commanded_m_s, waypoints)),
        "wpml:globalHeight": _height_m(waypoints[0]),
        "wpml:gimbalPitchMode": "manual",
        "wpml:globalWaypointHeadingParam": _ALONG_THE_LINE,
        "wpml:globalWaypointTurnMode": _STOP,
        "wpml:globalUseStraightLine": 1,
        "Placemark": [
            _placemark(waypoints, index, settings(stop)) for index, stop in enumerate(waypoints)
        ],
    }


def _waylines(waypoints: list[Stop]) -> Children:
    return {
        "wpml:templateId": 0,
        "wpml:executeHeightMode": "relativeToStartPoint",
        "wpml:waylineId": 0,
        "wpml:autoFlightSpeed": max(map(commanded_m_s, waypoints)),
        "Placemark": [
            _placemark(waypoints, index, {"wpml:executeHeight": _height_m(stop)})
            for index, stop in enumerate(waypoints)
        ],
    }


def _placemark(waypoints: list[Stop], index: int, settings: Children) -> Children:
    stop = waypoints[index]
    last = len(waypoints) - 1
    is_passed = 0 < index < last and not stop.hold_s
    return {
        "Point": {"coordinates": f"{stop.lon:.7f},{stop.lat:.7f}"},
        "wpml:index": index,
        **settings,
        "wpml:waypointSpeed": commanded_m_s(waypoints[min(index + 1, last)]),  # on leaving
        "wpml:waypointHeadingParam": _ALONG_THE_LINE,
        "wpml:waypointTurnParam": {
            "wpml:waypointTurnMode": _PASS if is_passed else _STOP,
            "wpml:waypointTurnDampingDist": _DAMPING_M if is_passed else 0,
        },
        "wpml:useStraightLine": 1,
        "wpml:actionGroup": [_hover(waypoints, index)] if stop.hold_s else [],
    }


def _hover(waypoints: list[Stop], index: int) -> Children:
    return {
        "wpml:actionGroupId": sum(stop.hold_s > 0 for stop in waypoints[:index]),
        "wpml:actionGroupStartIndex": index,
        "wpml:actionGroupEndIndex": index,
        "wpml:actionGroupMode": "sequence",
        "wpml:actionTrigger": {"wpml:actionTriggerType": "reachPoint"},
        "wpml:action": {
            "wpml:actionId": 0,
            "wpml:actionActuatorFunc": "hover",
            "wpml:actionActuatorFuncParam": {"wpml:hoverTime": waypoints[index].hold_s},
        },
    }


def _height_m(stop: Stop) -> float:
    return round(float(stop.height_m or 0), 2)


def _xml(document: Children) -> bytes:
    root = ElementTree.Element("kml", _NAMESPACES)
    _fill(root, {"Document": document})
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True))


def _fill(parent: ElementTree.Element, children: Children) -> None:
    for tag, content in children.items():
        for each in content if isinstance(content, list) else [content]:
            element = ElementTree.SubElement(parent, tag)
            if isinstance(each, Mapping):
                _fill(element, each)
            else:
                element.text = str(each)
