"""A link that replays measured rates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from desim.core.errors import InputError, require
from desim.core.units import Array, Values
from desim.kernel.clock import Life
from desim.kernel.node import Node
from desim.models.radio.channels import Channel, Path

MOST_BPS_HZ = 60.0  # an SNR of 180 dB; much more would not fit single precision


class MeasuredLink(Node):
    """Gives each rate of a list for `step_s`, wherever the user is.

    It is offline while a rate is NaN, and after the last one. Its SNR is the one at which a band
    of `bandwidth_mhz` would give the rate, so give the network a `bandwidth_mhz` too.
    """

    shared_timeline = True

    def __init__(
        self,
        name: str,
        rates_mbps: ArrayLike,
        *,
        step_s: float = 1.0,
        bandwidth_mhz: float = 100.0,
        **parts: Any,
    ) -> None:
        require("step_s", step_s, 1e-6, 1e9)
        rates = np.array(rates_mbps, float)
        if rates.ndim != 1 or not rates.size or (rates < 0).any() or np.isinf(rates).any():
            raise InputError(f"{name!r} needs a list of Mbit/s from 0 up, with NaN for a blank")
        self._is_measured = ~np.isnan(rates)
        self._step_s = step_s
        rates = np.nan_to_num(rates)
        require("bandwidth_mhz", bandwidth_mhz, max(1e-9, rates.max() / MOST_BPS_HZ), 1e9)
        snr = np.expm1(rates / bandwidth_mhz * math.log(2))
        super().__init__(name, channel=_Replay(snr, step_s, bandwidth_mhz), **parts)

    def run(self) -> Life:
        """Be online for each unbroken stretch of measurements."""
        (changes,) = np.diff(self._is_measured).nonzero()
        for last in [*changes.tolist(), len(self._is_measured) - 1]:
            left_s = (last + 1) * self._step_s - self.now
            if left_s > 0:  # after a repair, it goes on from the present row
                self.online = bool(self._is_measured[last])
                yield self.spend("serve" if self.online else "blank", left_s)
        self.online = False


@dataclass(frozen=True, eq=False)
class _Replay(Channel):
    """An SNR for each step of time, without fading."""

    snr: Array
    step_s: float
    bandwidth_mhz: float

    pure = True

    def mean_snr(self, path: Path) -> Values:
        rows = np.asarray(path.time_s / self.step_s + 1e-6).astype(int)  # 3 × 0.3 is below 0.9
        return self.snr.take(rows, mode="clip")
