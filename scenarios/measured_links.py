"""A user picks among links whose rates were measured, and sees only the link that it chose."""

import math
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

import desim
from desim import setting

BANDWIDTH_MHZ = 100.0  # nominal: 1 bit/s/Hz stands for 100 Mbit/s
READER_SETTINGS = "time_column", "link_columns", "time_format", "encoding", "layer"


class Settings(desim.Settings):
    """The table of rates, and how to read it."""

    links: Path | None = setting(
        None, "a table with a time column, and Mbit/s for each link; none: an invented drive"
    )
    time_column: str | None = setting(None, "the heading of the times, if it is not recognised")
    link_columns: str | None = setting(None, "the links' headings, between commas; none: all")
    time_format: str | None = setting(None, "how times are written, such as %d/%m/%Y %H:%M:%S")
    encoding: str | None = setting(None, "the file's encoding, if it is not UTF-8")
    layer: str | None = setting(None, "the sheet of a spreadsheet")

    slots: int | None = setting(None, "how many rows to replay; none: all", 1, 10_000_000)
    handover_s: float = setting(0.0, "the part of a slot that a change of link costs", 0, 3600)
    coverage_mbps: float = setting(10.0, "the least rate that counts as coverage", 0.001, 1000)
    reward_cap_mbps: float | None = setting(
        None, "the rate at which a reward is certain; none: the best so far", 0.001, 1e6
    )
    epsilon: float = setting(0.1, "how often epsilon_greedy explores", 0, 1)
    exploration: float = setting(2.0, "the c of ucb's bonus √(c ln t / pulls)", 1e-6, 1e6)


def build(s: Settings) -> desim.Network:
    """A user, and a node for each column of rates."""
    options = {name: getattr(s, name) for name in READER_SETTINGS}
    log = read(s.links, desim.file_stamp(s.links), **options) if s.links else invented_drive()
    # A gap says nothing of the links, so the rows on either side of it follow each other.
    rates_mbps = log.rates_mbps[~np.isnan(log.rates_mbps).all(axis=1)][: s.slots]
    width_mhz = max(BANDWIDTH_MHZ, np.nanmax(rates_mbps) / 50)  # keeps the SNR within reason

    network = desim.Network(
        [desim.User("user")],
        slots=len(rates_mbps),
        slot_s=log.step_s,
        handover_s=s.handover_s,
        bandwidth_mhz=width_mhz,
        reward_cap=s.reward_cap_mbps and s.reward_cap_mbps / width_mhz,
        coverage_db=10 * math.log10(2 ** (s.coverage_mbps / width_mhz) - 1),
    )
    for name, rates in zip(log.names, rates_mbps.T, strict=True):
        network.add(desim.MeasuredLink(name, rates, step_s=log.step_s, bandwidth_mhz=width_mhz))
    rows, links = np.indices(rates_mbps.shape).reshape(2, -1)
    network.tables["offered"] = {
        "link": np.array(log.names, object)[links],
        "time_s": rows * log.step_s,
        "rate_mbps": rates_mbps.ravel(),
    }
    policies = desim.selection_policies(s.epsilon, s.exploration) | desim.tracking_policies()
    del policies["geo"]  # it needs distances
    network.add_policies(policies)
    network.headline = "throughput_mbps"
    network.key_metrics = ["coverage", "handovers"]
    network.notes += log.notes
    network.answer = partial(answer, log.names)
    return network


@lru_cache(8)  # build is called more than once
def read(path: Path, _stamp: object, **options: str | None) -> desim.LinkLog:
    """The table, read anew only when its file has changed."""
    return desim.read_links(path, **options)


@lru_cache(1)
def invented_drive() -> desim.LinkLog:
    """Twenty minutes of a satellite link that trees cut off, and three carriers with dead spots."""
    rng = np.random.default_rng(1)
    times_s = np.arange(1200.0)

    def wander(memory_s: int) -> np.ndarray:
        """A standard normal series that changes over about this long."""
        weights = np.exp(-np.arange(5 * memory_s) / memory_s)
        draws = rng.standard_normal(len(times_s) + len(weights) - 1)
        return np.convolve(draws, weights / np.linalg.norm(weights), "valid")

    usual_mbps = {"satellite": 170, "carrier_a": 110, "carrier_b": 80, "carrier_c": 45}
    columns = []
    for name, mbps in usual_mbps.items():
        if name == "satellite":
            level = np.exp(0.25 * wander(60)) * (wander(20) > -0.7)
        else:
            level = np.exp(0.8 * wander(90)) * (wander(40) > -1.5)
        columns.append(mbps * level * rng.gamma(25, 1 / 25, len(times_s)))
    note = "these rates are invented; set links to a file of your own"
    return desim.LinkLog(tuple(usual_mbps), times_s, np.column_stack(columns), 1.0, (note,))


def answer(links: tuple[str, ...], result: desim.Result) -> list[str]:
    """The links, and how near the best policy comes to the oracles, which know their rates."""
    used = f"The links are {', '.join(links)}."
    if result.manifest["varied"] or not {"oracle", "best_fixed"} < set(result.policies):
        return [used]
    best = result.ranking()[0]
    mbps = {name: result.values("throughput_mbps", name).mean() for name in result.policies}
    return [
        f"{best} gets {mbps[best]:,.1f} Mbit/s. Staying on the best single link would get "
        f"{mbps['best_fixed']:,.1f}, and taking the best link of each moment "
        f"{mbps['oracle']:,.1f}.",
        used,
    ]


scenario = desim.Scenario(Settings, build, shared=True)

if __name__ == "__main__":
    desim.main(scenario)
