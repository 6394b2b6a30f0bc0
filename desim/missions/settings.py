"""The settings that all missions share, and the parts that follow from them."""

import math
from typing import Literal

from desim.core.settings import Settings, setting
from desim.core.units import from_dbm
from desim.missions.demand import Demand, InstantDemand, WaitingDemand
from desim.missions.survivors import Radio
from desim.models.radio.access import Access, Fdma, NomaEqual, NomaPA, Tdma
from desim.models.radio.channels import Channel


class MissionSettings(Settings):
    """The defaults are the mission paper's."""

    uavs: int = setting(1, "UAVs in the fleet", 1, 200)
    hover_s: float = setting(120.0, "the least time over a cluster", 1, 1e6)
    turn_deg_s: float = setting(45.0, "rate of turn", 0.1, 1e4)

    demand: Literal["instant", "waiting"] = setting("instant", "whether requests wait for a visit")
    request_probability: float = setting(0.2, "instant demand: a resident asks at a visit", 0, 1)
    request_interval_s: float = setting(
        3600.0, "waiting demand: mean time between requests", 1, 1e9
    )
    patience_s: float = setting(1800.0, "waiting demand: how long a request waits", 1, 1e8)
    deadline_s: float = setting(28_800.0, "when the UAVs must be home", 1, 1e8)

    access: Literal["noma_pa", "noma_equal", "fdma", "tdma"] = setting(
        "noma_pa", "how the link is shared"
    )
    power_dbm: float = setting(40.0, "transmit power", -50, 70)
    bandwidth_mhz: float = setting(100.0, "bandwidth", 0.001, 1e5)
    rate_target_mbps: float = setting(
        10.0, "the least rate at which a survivor is served", 0.001, 1e5
    )
    message_mbit: float = setting(100.0, "the size of a message", 0.001, 1e6)
    sic_residual: float = setting(
        0.0, "NOMA: the share of a cancelled signal that remains", 0, 0.99
    )
    fdma_channels: int = setting(10, "FDMA: fixed channels", 1, 10_000)

    def make_radio(self, channel: Channel) -> Radio:
        """The link to the survivors, over this channel."""
        schemes: dict[str, Access] = {
            "noma_pa": NomaPA(self.sic_residual),
            "noma_equal": NomaEqual(self.sic_residual),
            "fdma": Fdma(self.fdma_channels),
            "tdma": Tdma(),
        }
        link = self.bandwidth_mhz, self.rate_target_mbps, self.message_mbit
        return Radio(channel, schemes[self.access], from_dbm(self.power_dbm), *link)

    def make_demand(self) -> Demand:
        """The kind of demand that the settings name."""
        if self.demand == "instant":
            return InstantDemand(self.request_probability)
        return WaitingDemand(self.request_interval_s, self.patience_s)

    @property
    def paper_deadline_s(self) -> float:
        """The paper's mission, with instant demand, lasts as long as the battery does."""
        return self.deadline_s if self.demand == "waiting" else math.inf
