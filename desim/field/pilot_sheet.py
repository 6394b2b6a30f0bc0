"""The printable page that tells a pilot which plan to fly, and when."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import jinja2

from desim.flight.traffic import SLACK_S

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("desim.field"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class SheetLine:
    """One sortie."""

    drone: str
    pad: tuple[float, float]  # latitude and longitude
    pad_m: float | None  # above the sea, if that is known
    file: str  # without its suffix; blank if it has no plan
    remarks: Sequence[str]
    sites: Sequence[str]
    destination: str
    takeoff_s: float
    landing_s: float
    wind_m_s: float
    wind_from_deg: float
    least_clearance_m: float  # NaN if it never got to cruise
    takeoff_j: float
    landing_j: float


def pilot_sheet(
    title: str, flying: Mapping[str, Any], lines: Sequence[SheetLine], has_zones: bool
) -> str:
    """The page's HTML. `flying` is the row of the results' table `flying`."""
    return _TEMPLATES.get_template("pilot.html").render(
        title=title,
        flying=flying,
        lines=sorted(lines, key=lambda line: line.takeoff_s),
        has_zones=has_zones,
        is_fleet=len({line.drone for line in lines}) > 1,
        slack_s=SLACK_S,
        clock=lambda time_s: timedelta(seconds=round(time_s)),
        percent=lambda joules: f"{math.floor(100 * joules / flying['capacity_j'] + 1e-9)} %",
    )
