"""Paired effects, and the rule that turns one into a verdict on a paper's claim."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from desim.core.units import Array
from desim.experiments.statistics import Estimate, ratio

HOLDS = "holds"
DIRECTION = "holds in direction only"
FAILS = "does not hold"
UNMEASURED = "cannot be measured"
VERDICTS = HOLDS, DIRECTION, FAILS, UNMEASURED

UNDEFINED = Estimate(math.nan, math.nan, math.nan, 0)
TOLERANCE = 0.25  # of the paper's figure, either way
LEAST_SHARE = 0.1  # of the paper's figure: a smaller effect is a tie, however many runs show it
LEAST_PERCENT = 1.0  # the same, where the paper gives no figure
BOUND_SLOPE = 0.5  # theorem 1 bounds regret by a multiple of √T


@dataclass(frozen=True)
class Finding:
    """One claim, as measured under one reading of its paper."""

    source: str
    claim: str
    paper: float | None  # None if the paper gives no figure
    ours: Estimate
    verdict: str
    note: str = ""
    unit: str = "%"

    @property
    def kind(self) -> str:
        """The claim without its policy or scheme, which the paper's tables have in common."""
        return self.claim.partition(",")[0]

    @property
    def is_borderline(self) -> bool:
        """Whether the interval straddles the line between holding and holding in direction only."""
        if self.paper is None or self.unit == "slope" or self.verdict not in (HOLDS, DIRECTION):
            return False
        lines = self.paper * (1 - TOLERANCE), self.paper * (1 + TOLERANCE)
        return any(self.ours.ci_low < line < self.ours.ci_high for line in lines)

    @property
    def paper_text(self) -> str:
        """The paper's figure, for a reader."""
        if self.paper is None:
            return "no figure"
        if self.unit == "slope":
            return f"at most {self.paper}"
        decimals = 2 if self.paper < 20 else 1
        return f"{self.paper:+.{decimals}f} %"

    @property
    def short_text(self) -> str:
        """Our figure, without its interval."""
        if self.verdict == UNMEASURED:
            return ""
        return f"{self.ours.mean:.2f}" if self.unit == "slope" else percent(self.ours.mean)

    @property
    def ours_text(self) -> str:
        """Our figure, with its interval."""
        if self.unit == "slope":
            return with_interval(self.ours, spec=".2f", unit="")
        return with_interval(self.ours)


def judge(
    source: str, claim: str, paper: float | None, ours: Estimate, note: str = "", obstacle: str = ""
) -> Finding:
    """Judge a gain in per cent. `obstacle` says why the runs cannot measure it, if they cannot."""
    if obstacle:
        return Finding(source, claim, paper, UNDEFINED, UNMEASURED, obstacle)
    if not ours.ci_low > (LEAST_PERCENT if paper is None else LEAST_SHARE * paper):
        verdict = FAILS
    elif paper is None or abs(ours.mean - paper) <= TOLERANCE * paper:
        verdict = HOLDS
    else:
        verdict = DIRECTION
    return Finding(source, claim, paper, ours, verdict, note)


def judge_growth(source: str, claim: str, slope: Estimate, doubt: str = "") -> Finding:
    """Judge sublinear regret. `doubt` is any sign that a low slope will not last.

    The cost of early learning pulls any slope below 1, so there is no "in direction only".
    """
    verdict = HOLDS if slope.ci_high <= BOUND_SLOPE and not doubt else FAILS
    return Finding(source, claim, BOUND_SLOPE, slope, verdict, doubt, "slope")


def tally(findings: Iterable[Finding]) -> str:
    """How many have each verdict, as in `holds: 2, does not hold: 1`."""
    counts = Counter(finding.verdict for finding in findings)
    return ", ".join(f"{verdict}: {counts[verdict]}" for verdict in VERDICTS if counts[verdict])


def gain_percent(ours: Array, theirs: Array) -> Estimate:
    """How far the mean of `ours` is above that of `theirs`."""
    return ratio(100.0 * (ours - theirs), theirs)


def saving_percent(ours: Array, theirs: Array) -> Estimate:
    """How far the mean of `ours` is below that of `theirs`."""
    defined = ~np.isnan(ours + theirs)  # such as energy per request, where nobody asked
    return ratio(100.0 * (theirs - ours)[defined], theirs[defined])


def doubling_slope(before: Array, after: Array) -> Estimate:
    """The log-log slope of a mean between a time and twice that time."""
    growth = ratio(after, before)
    slope = math.log2(growth.mean)
    margin = (growth.ci_high - growth.mean) / growth.mean / math.log(2)
    return Estimate(slope, slope - margin, slope + margin, growth.runs)


def percent(value: float) -> str:
    """A gain with its sign, as in `+7.6 %`."""
    return f"{value:+z.1f} %".replace("-", "−")


def with_interval(value: Estimate, spec: str = "+z.1f", unit: str = " %") -> str:
    """As in `+7.6 % (+7.1 to +8.1)`; nothing if the mean is undefined."""
    if math.isnan(value.mean):
        return ""
    text = f"{value.mean:{spec}}{unit} ({value.ci_low:{spec}} to {value.ci_high:{spec}})"
    return text.replace("-", "−")
