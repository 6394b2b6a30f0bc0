"""One look for each policy and activity, in every figure and page.

The colours are mostly from Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
Policies also differ in dashes and marker, so a figure survives printing in grey.
"""

import colorsys
import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

INK = "#1f2933"
GREY = "#66727f"
FAINT = "#e4e8ec"
ALERT = "#b3261e"
ORANGE = "#e69f00"
SKY = "#56b4e9"
GREEN = "#009e73"
YELLOW = "#ddcc77"
BLUE = "#0072b2"
RED = "#d55e00"
PINK = "#cc79a7"
INDIGO = "#332288"
WINE = "#882255"
OLIVE = "#999933"
RELIEF_TINTS = "#d5e8cf", "#f3edd2", "#d9bf9f"  # from the lowest ground to the highest
COVERAGE_TINTS = "#a56cc1", "#f3e3a8", "#9fd9c8"  # from never covered to always
NO_SERVICE = "#4a2a6b70"  # it lets the relief show through

_SOLID = ()
_DASHED = 4, 1.6
_DOTTED = 1, 1.4
_LONG = 8, 2
_DASH_DOT = 5, 1.4, 1, 1.4
_DASH_DOTS = 4, 1.3, 1, 1.3, 1, 1.3
_SPARE_DASHES = _SOLID, _DASHED, _DASH_DOT, _LONG, _DASH_DOTS
_SPARE_MARKERS = "pd8H"
_OWN_POLICY_COLOURS = "#aa4499", "#8c510a", "#6a5acd", "#ee3377"  # unlike any built-in policy's
_OWN_ACTIVITY_COLOURS = "#aa4499", "#8c510a", "#117733", "#ee3377", "#f0e442", "#cc6677", "#88eedd"
_GOLDEN_TURN = 0.381966  # hues this far apart never come round to the same one


class Look(NamedTuple):
    """How a policy's line is drawn."""

    colour: str
    dashes: tuple[float, ...]  # in line widths
    marker: str

    @property
    def line(self) -> dict[str, Any]:
        """Keyword arguments for matplotlib's `plot`."""
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}


_POLICIES = {
    "epsilon_greedy": Look(ORANGE, _DASH_DOT, "v"),
    "ucb": Look(BLUE, _DASHED, "s"),
    "thompson": Look(GREEN, _LONG, "^"),
    "dvs": Look(RED, _SOLID, "o"),
    "dvs_std": Look(PINK, _DASH_DOTS, "D"),
    "sliding_ucb": Look(SKY, _SOLID, "<"),
    "kl_ucb": Look(INDIGO, _DASH_DOT, ">"),
    "tracker": Look(WINE, _SOLID, "P"),
    "geo": Look(OLIVE, _DASHED, "X"),
    "nearest": Look("#b35806", _LONG, "d"),
    "bucb1": Look(RED, _SOLID, "o"),
    "bucb2": Look(GREEN, _DASH_DOT, "^"),
    "omega_ucb": Look(ORANGE, _LONG, "v"),
    "budgeted_thompson": Look(PINK, _DASH_DOTS, "D"),
    "planner": Look(WINE, _SOLID, "P"),
    "oracle": Look("#000000", _DOTTED, "*"),
    "best_fixed": Look("#5c5c5c", _DASH_DOT, "h"),
    "patrol": Look("#444444", _LONG, "h"),
    "random": Look("#969696", _DOTTED, "x"),
}
_BORROWED_LOOKS = {  # from policies that these are seldom or never compared with
    "learning": "tracker",
    "epidemic": "ucb",
    "spray_and_wait": "epsilon_greedy",
    "prophet": "thompson",
    "contact_graph": "dvs_std",
    "shortest_path": "sliding_ucb",
    "direct": "patrol",
    "load_aware": "dvs",
    "strongest": "omega_ucb",
    "a3": "kl_ucb",
}
_ACTIVITIES = {
    "fly": BLUE,
    "hover": SKY,
    "turn": INDIGO,
    "climb": ORANGE,
    "descend": PINK,
    "orbit": "#7b68d9",
    "transmit": RED,
    "backhaul": WINE,
    "serve": YELLOW,
    "swap": GREEN,
    "recharge": "#8fd175",
    "queue": OLIVE,
    "wait": "#a8865a",
    "idle": "#c9d1d9",
    "walk": "#e6c3ad",
    "pass": "#c5bce8",
    "spill": "#8793a0",
    "down": "#3d3d3d",
    "empty": "#5c1a0b",
    "storm": "#0b525b",
    "fade": "#44aa99",
}
# For lines that are no policies, in order.
LINE_LOOKS = [
    Look(colour, dashes, "")
    for colour, dashes in zip(
        (BLUE, RED, GREEN, ORANGE, PINK, INDIGO), itertools.cycle(_SPARE_DASHES)
    )
]


def policy_look(name: str) -> Look:
    """A name that desim does not know gets a look that follows from its spelling alone."""
    code = zlib.crc32(name.encode())
    colour = _OWN_POLICY_COLOURS[code % len(_OWN_POLICY_COLOURS)]
    dashes = _SPARE_DASHES[code % len(_SPARE_DASHES)]
    marker = _SPARE_MARKERS[code // len(_OWN_POLICY_COLOURS) % len(_SPARE_MARKERS)]
    return _POLICIES.get(_BORROWED_LOOKS.get(name, name), Look(colour, dashes, marker))


def activity_colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each of these names and each built-in activity. No two share one."""
    own = sorted(set(names) - _ACTIVITIES.keys())
    return _ACTIVITIES | dict(zip(own, _spare_colours(), strict=False))


def _spare_colours() -> Iterator[str]:
    yield from _OWN_ACTIVITY_COLOURS
    for count in itertools.count():
        lightness = (0.35, 0.55, 0.75)[count % 3]
        rgb = colorsys.hls_to_rgb(count * _GOLDEN_TURN % 1, lightness, 0.6)
        yield "#" + bytes(round(255 * part) for part in rgb).hex()
