"""The field's baselines for picking a cell, ours, and the oracle in a crowd."""

import itertools

import numpy as np
import pytest
from pytest import approx

import desim
from desim.network.cell_choice import seat


def handover_s(policy):
    """When a user who walks from one cell to another, 1 m/s from 0 to 1,000 m, changes over."""

    def build(settings):
        channel = desim.PathLoss(exponent=3)
        user = desim.User("user", mobility=desim.Track([0, 1000], [(0, 0), (1000, 0)]))
        cells = [
            desim.Node(f"{x_m}", mobility=desim.Fixed(x_m), channel=channel) for x_m in (0, 1001)
        ]
        network = desim.Network([user, *cells], slots=1000)
        network.add_policies({"own": policy})
        return network

    result = desim.run(desim.Scenario(desim.Settings, build), runs=2)
    assert result.runs["handovers"].tolist() == [1, 1]
    return result.choices.query("choice == '1001'")["time_s"].min()


def test_the_strongest_signal_changes_halfway_whatever_the_fading():
    assert handover_s(desim.Strongest()) == 501


@pytest.mark.parametrize("trigger_s", [0, 20])
def test_a3_waits_for_its_hysteresis_and_its_time_to_trigger(trigger_s):
    ratio = 10 ** (6 / 30)  # of the distances, at which the far cell is 6 dB weaker
    assert handover_s(desim.A3(6, trigger_s)) == np.ceil(1001 * ratio / (1 + ratio)) + trigger_s


@pytest.mark.parametrize("seed", range(5))
def test_the_oracles_seating_beats_the_best_links_and_every_single_move(seed):
    rng = np.random.default_rng(seed)
    rates = rng.exponential(2, (3, 1, 7))
    usable = rng.random(rates.shape) < 0.8
    usable[0] = True

    def total(cells):
        return sum(rates[cell, 0, cells == cell].mean() for cell in set(cells))

    seats = seat(rates, usable)[:, 0].argmax(axis=0)
    assert usable[seats, 0, range(7)].all()
    assert total(seats) >= total((rates * usable)[:, 0].argmax(axis=0))
    for cell, user in itertools.product(range(3), range(7)):
        moved = np.where(np.arange(7) == user, cell, seats)
        assert not usable[cell, 0, user] or total(moved) <= total(seats) + 1e-9


def test_in_uav_cells_ours_keeps_the_coverage_and_the_oracle_bounds_the_throughput():
    result = desim.run("uav_cells", {"slots": 450}, runs=6, seed=11, trace=[])
    means = result.runs.groupby("policy")[["coverage", "throughput_bps_hz"]].mean()
    best = means.loc[["strongest", "a3"], "coverage"].idxmax()
    assert means.loc["load_aware", "coverage"] == approx(means.loc[best, "coverage"], abs=0.01)
    assert result.difference("throughput_bps_hz", "load_aware", best).mean > 0
    assert means["throughput_bps_hz"].idxmax() == "oracle"
