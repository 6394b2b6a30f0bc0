"""The limits that an autopilot puts on a plan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Autopilot:
    """What an autopilot will do, whatever a plan asks for."""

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


AUTOPILOTS = {  # at stock settings; docs/flying.md names the parameter behind each figure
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
