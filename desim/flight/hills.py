"""Links that the ground can block."""

from dataclasses import dataclass

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Values
from desim.flight.airspace import Airspace
from desim.models.radio.channels import Altered, Channel, Path


@dataclass(frozen=True)
class OverHills(Altered):
    """`channel`, but with no signal while the ground is in the straight line between its ends."""

    pure = True

    channel: Channel
    airspace: Airspace

    def __post_init__(self) -> None:
        if self.channel.has_own_fade or not self.channel.is_pure:
            raise InputError(
                "OverHills takes a pure channel without a fade() of its own; in any other, "
                "ask airspace.ground.hides(path.transmitter, path.receiver) in mean_snr()"
            )
        self._take_over_settings()

    def mean_snr(self, path: Path) -> Values:
        """Nothing behind a hill."""
        snr = self.channel.mean_snr(path)
        ground = self.airspace.ground
        return np.where(ground.hides(path.transmitter, path.receiver), 0.0, snr) if ground else snr
