"""The presets: what an airframe weighs, lifts and consumes, and what its autopilot allows."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array, Values


@dataclass(frozen=True)
class Airframe:
    """A multirotor without payload: its power dips from `hover_w` to `cruise_w`, then rises."""

    battery_wh: float  # of a whole pack
    mass_kg: float
    hover_w: float
    cruise_w: float  # the least power in level flight
    cruise_m_s: float  # the airspeed of that least power
    top_speed_m_s: float
    payload_limit_kg: float = math.inf
    wind_limit_m_s: float = math.inf
    batteries_per_pack: int = 1
    wpml_type: int | None = None  # DJI's number for a drone that reads its WPML plans
    height_limit_m: float = math.inf  # above the take-off point
    model: str = "a multirotor"
    caveat: str = ""  # which the run and the pilot's sheet repeat

    def power_w(self, airspeed_m_s: Values, payload_kg: float = 0.0) -> Array:
        """The power of level flight. By momentum theory, it grows as weight to the 3/2."""
        share = np.divide(airspeed_m_s, self.cruise_m_s)
        dip_w = (self.hover_w - self.cruise_w) * share * share * (3 - 2 * share)
        power_w: Array = (self.hover_w - dip_w) * (1 + payload_kg / self.mass_kg) ** 1.5
        return power_w

    def changed(self, **figures: float) -> Self:
        """A copy with other figures. The powers that are not given follow the mass or `hover_w`."""
        heavier = figures.get("mass_kg", self.mass_kg) / self.mass_kg
        hover_w = figures.get("hover_w", self.hover_w * heavier**1.5)
        powers = {"hover_w": hover_w, "cruise_w": self.cruise_w * hover_w / self.hover_w}
        return replace(self, **powers | figures)  # type: ignore[arg-type]


@dataclass(frozen=True)
class ZengAirframe(Airframe):
    """The rotary-wing formula of Zeng, Xu and Zhang (2019). `hover_w` scales it."""

    blade_w: float = 79.86
    induced_w: float = 88.63
    tip_speed_m_s: float = 120.0
    induced_m_s: float = 4.03
    drag_kg_m: float = 0.6 * 1.225 * 0.05 * 0.503  # d0·ρ·s·A

    def power_w(self, airspeed_m_s: Values, payload_kg: float = 0.0) -> Array:
        """The sum of the blades' profile power, the induced power and the body's drag."""
        weight = 1 + payload_kg / self.mass_kg
        inflow = airspeed_m_s**2 / (2 * self.induced_m_s**2 * weight)
        blade_w = self.blade_w * (1 + 3 * (airspeed_m_s / self.tip_speed_m_s) ** 2)
        induced_w = self.induced_w * weight**1.5 * np.sqrt(np.hypot(1, inflow) - inflow)
        drag_w = self.drag_kg_m * airspeed_m_s**3 / 2
        scale = self.hover_w / (self.blade_w + self.induced_w)
        power_w: Array = scale * (blade_w + induced_w + drag_w)
        return power_w

    def changed(self, **figures: float) -> Self:
        """A copy with other figures. The formula sets `cruise_w` and `cruise_m_s` itself."""
        if figures.keys() & {"cruise_w", "cruise_m_s"}:
            raise InputError("Zeng's formula sets cruise_w and cruise_m_s itself; set hover_w")
        return super().changed(**figures)


AIRFRAMES = {  # docs/validation.md gives the source of each figure
    "matrice_100": Airframe(
        battery_wh=99.9,
        mass_kg=3.7,
        hover_w=476.0,
        cruise_w=457.0,
        cruise_m_s=7.0,
        top_speed_m_s=17.0,
        payload_limit_kg=0.75,
        wind_limit_m_s=10.0,
        height_limit_m=500.0,
        model="DJI Matrice 100",
        caveat="the preset is the research drone of the flight logs, whose 3.7 kg without payload "
        "is past the 3.6 kg that DJI allows at take-off",
    ),
    "matrice_350": Airframe(
        battery_wh=526.0,
        mass_kg=6.47,
        hover_w=598.0,
        cruise_w=574.0,
        cruise_m_s=8.0,
        top_speed_m_s=23.0,
        payload_limit_kg=2.73,
        wind_limit_m_s=12.0,
        batteries_per_pack=2,
        wpml_type=89,
        height_limit_m=1500.0,
        model="DJI Matrice 350 RTK",
    ),
    "mavic_3": Airframe(
        battery_wh=77.0,
        mass_kg=0.895,
        hover_w=115.5,
        cruise_w=100.4,
        cruise_m_s=9.0,
        top_speed_m_s=15.0,
        payload_limit_kg=0.135,
        wind_limit_m_s=12.0,
        height_limit_m=500.0,
        model="DJI Mavic 3 Classic",
        caveat="DJI rates this drone for no payload; the preset borrows the Enterprise's 0.135 kg",
    ),
    "mavic_3_enterprise": Airframe(
        battery_wh=77.0,
        mass_kg=0.915,
        hover_w=121.6,
        cruise_w=102.7,
        cruise_m_s=9.0,
        top_speed_m_s=15.0,
        payload_limit_kg=0.135,
        wind_limit_m_s=12.0,
        wpml_type=77,
        height_limit_m=1500.0,
        model="DJI Mavic 3 Enterprise",
    ),
    "zeng": ZengAirframe(
        battery_wh=99.9,
        mass_kg=2.04,
        hover_w=168.49,
        cruise_w=126.01,
        cruise_m_s=10.21,
        top_speed_m_s=30.0,
        payload_limit_kg=1.0,
        wind_limit_m_s=12.0,
    ),
}


@dataclass(frozen=True)
class Autopilot:
    """An autopilot's limits, which hold whatever a plan asks for."""

    ground_speed_m_s: float
    climb_m_s: float
    descent_m_s: float
    acceleration_m_s2: float
    turn_deg_s: float
    landing_m_s: float  # in the last metres
    slow_below_m: float  # how many metres those are
    mission_items: int
    fence_points: int
    firmware: int  # MAVLink's MAV_AUTOPILOT


AUTOPILOTS = {  # at stock settings; field/templates names the parameters behind the figures
    "px4": Autopilot(
        ground_speed_m_s=12.0,
        climb_m_s=3.0,
        descent_m_s=1.5,
        acceleration_m_s2=3.0,
        turn_deg_s=60.0,
        landing_m_s=0.84,  # the mean of a ramp from 1.5 to 0.7 m/s over 5 m, and 5 m at 0.7
        slow_below_m=10.0,
        mission_items=500,
        fence_points=64,
        firmware=12,
    ),
    "ardupilot": Autopilot(
        ground_speed_m_s=20.0,
        climb_m_s=2.5,
        descent_m_s=1.5,
        acceleration_m_s2=2.5,
        turn_deg_s=60.0,
        landing_m_s=0.5,
        slow_below_m=10.0,
        mission_items=500,
        fence_points=64,
        firmware=3,
    ),
}
