"""How metrics, settings, numbers and times are written for a reader."""

import math
import re
from collections.abc import Mapping
from typing import Any

from desim.core.names import setting_text

Case = Mapping[str, Any]  # a value for each varied setting

_UNITS = {  # by a name's ending, longest first
    "bps_hz": "bit/s/Hz",
    "dbm_hz": "dBm/Hz",
    "deg_s": "°/s",
    "km_h": "km/h",
    "m_s": "m/s",
    "mbps": "Mbit/s",
    "deg": "°",
    "pct": "%",
    **{unit.lower(): unit for unit in "Mbit GHz MHz dBm dBW dB Wh kg km J W h s m".split()},  # noqa: SIM905
}
_METRICS = {
    "regret": ("cumulative regret", "bit/s/Hz"),
    "served": ("requests served", ""),
    "raised": ("requests raised", ""),
    "expired": ("requests expired", ""),
    "still_waiting": ("requests still waiting", ""),
    "joules_per_request": ("energy per request", "J"),
    "fairness": ("Jain's fairness", ""),
    "outage_share": ("share of slots without a link", ""),
    "lowest_landing_j": ("lowest charge on landing", "J"),
    "nakagami_m": ("Nakagami m", ""),
    "batteries": ("battery packs", ""),
    "uavs": ("UAVs", ""),
    "uav_w": ("UAV power in flight", "W"),
    **{
        f"{activity}_j": (f"energy to {activity}", "J")
        for activity in ("turn", "fly", "hover", "transmit", "climb", "descend")
    },
    **{f"{activity}_w": (f"power to {activity}", "W") for activity in ("fly", "hover")},
    "hover_s": ("hover time", "s"),
    "mean_wait_all_s": ("mean wait of all requests", "s"),
    "mean_delay_s": ("mean backhaul delay", "s"),
    "slot_regret": ("regret in this slot", "bit/s/Hz"),
    "slot_regret_mbps": ("regret in this slot", "Mbit/s"),
    "left": ("requests left", ""),
    "latency_p95_s": ("latency, 95th percentile", "s"),
    "person_hours_lost": ("person-hours without service", ""),
    "sinr_db": ("SINR", "dB"),
}


def noun_and_unit(name: str) -> tuple[str, str]:
    """`mean_wait_s` gives `("mean wait", "s")`."""
    if name in _METRICS:
        return _METRICS[name]
    ending = next((ending for ending in _UNITS if name.endswith(f"_{ending}")), "")
    noun = name.removesuffix(f"_{ending}").replace("_", " ").replace("uav ", "UAV ")
    return noun, _UNITS.get(ending, "")


def label(name: str) -> str:
    """The title of an axis or a column: `mean_wait_s` gives `Mean wait (s)`."""
    return _titled(*noun_and_unit(name))


def curve_label(metric: str, peak: float) -> tuple[str, float]:
    """The title of a curve's axis, and the size of its unit. Curves are running totals or means."""
    noun, unit = noun_and_unit(metric)
    size = 1.0
    if unit == "J":
        size, unit = energy_unit(peak)
    if noun in ("throughput", "coverage"):
        noun = f"mean {noun} so far"
    return _titled(noun, unit), size


def energy_unit(joules: float) -> tuple[float, str]:
    """The size and the name of the unit that suits an amount."""
    if joules >= 1e6:
        return 1e6, "MJ"
    return (1e3, "kJ") if joules >= 1e3 else (1, "J")


def energy_text(joules: float) -> str:
    """An amount in the unit that suits it."""
    size, unit = energy_unit(joules)
    return f"{number(joules / size, digits=3)} {unit}"


def _titled(noun: str, unit: str) -> str:
    return noun[:1].upper() + noun[1:] + (f" ({unit})" if unit else "")


def number(value: float, like: float | None = None, digits: int = 4) -> str:
    """`value` with as many decimals as give `like`, or itself, `digits` significant digits."""
    if not math.isfinite(value):
        return "–"
    size = abs(value if like is None else like)
    decimals = digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0
    if like is None and float(value).is_integer():
        decimals = 0
    return f"{value:z,.{min(max(decimals, 0), 9)}f}".replace("-", "−")


def plus_minus(mean: float, ci_high: float) -> str:
    """A mean with its interval's half-width, unless there is none or all runs agree."""
    if not math.isfinite(ci_high) or math.isclose(mean, ci_high):
        return number(mean)
    like = max(abs(mean), ci_high - mean)
    return f"{number(mean, like)} ± {number(ci_high - mean, like)}"


def clock(time_s: float, start_s: float | None = None) -> str:
    """A moment as h:mm:ss from the run's start or, given that start's, as a time of day."""
    if not math.isfinite(time_s):
        return "–"
    if start_s is not None:
        minutes = int(round(start_s + time_s, 3) // 60)
        return f"{minutes // 60 % 24:02}:{minutes % 60:02}"
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def duration(seconds: float) -> str:
    """A length of time, as in `45 s`, `12 min` or `3 h 53 min`. Minutes are rounded up."""
    if not seconds >= 180:
        return f"{number(seconds, digits=3)} s"
    hours, minutes = divmod(math.ceil(round(seconds) / 60), 60)
    return " ".join([f"{hours} h"] * (hours > 0) + [f"{minutes} min"] * (minutes > 0))


def start_of_day_s(settings: Mapping[str, Any]) -> int | None:
    """The time of day at which runs start, if the settings have one."""
    found = re.fullmatch(r"(\d\d):(\d\d)", str(settings.get("first_takeoff")))
    return 3600 * int(found[1]) + 60 * int(found[2]) if found else None


def without_settings(sentence: str) -> str:
    """A sentence less the asides that say which settings to type."""
    return re.sub(r" \([^()]*\w=[^()]*\)| with --set \S*\w(, or \w+=[^;.]*)?", "", sentence)


def counted(count: int, noun: str) -> str:
    """`1 site` or `2 sites`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def case_name(case: Case) -> str:
    """The varied settings' values, as in `uavs=2, demand=waiting`."""
    return ", ".join(f"{name}={setting_text(value)}" for name, value in case.items())
