"""Requests count once, when their message is through."""

import numpy as np
import pytest
from helpers import assert_agrees

import desim
from desim.missions.demand import InstantDemand, WaitingDemand
from desim.missions.survivors import Radio, Survivors

PEOPLE = 40


def started(demand, access, deadline_s=7200.0):
    channel = desim.PathLoss(power_w=1.0, fading=desim.Rician(10), gain_at_1m=1.0, noise_w=1e-7)
    radio = Radio(channel, access, 1.0, 100.0, rate_target_mbps=1.0, message_mbit=100.0)
    residents = desim.Residents(counts=[PEOPLE])
    demand.start(Survivors(desim.lattice(1, 100.0), residents, radio, 10.0, (0, 0)), deadline_s)
    return demand


@pytest.mark.parametrize("make", [lambda: InstantDemand(1.0), lambda: WaitingDemand(600, 1800)])
@pytest.mark.parametrize("share", [0.0, 0.8, 1.0])
def test_a_visit_that_is_cut_again_and_again_serves_each_request_once(make, share):
    whole = started(make(), desim.Fdma(PEOPLE)).visit(0, 0, 0.0, 0.0)
    demand = started(make(), desim.Fdma(PEOPLE))
    served = []
    for visit in range(20):
        offer = demand.visit(0, visit, 0.0, 0.0)
        sent = demand.cut_short(0, share * offer.seconds)
        assert sent.requests + sent.left == offer.requests + offer.left
        served.append(sent.requests)
    assert (served[0] == 0) == (share == 0)
    assert (served[0] == whole.requests) == (share == 1)
    assert sum(served) + demand.visit(0, 20, 0.0, 0.0).requests == whole.requests


def test_residents_ask_anew_after_a_whole_visit():
    demand = started(InstantDemand(1.0), desim.Tdma())
    demand.visit(0, 0, 0.0, 0.0)
    demand.cut_short(0, 100.0)
    assert [demand.visit(0, visit, 0.0, 0.0).requests for visit in (1, 2)] == [0, PEOPLE]


def test_the_account_runs_to_the_deadline_and_giving_up_never_helps():
    accounts = []
    for visits in range(4):
        demand = started(WaitingDemand(60, 1800), desim.Tdma())
        served = sum(demand.visit(0, n, 2000.0 * n, 0.0).requests for n in range(visits))
        account = {name: column.item() for name, column in demand.account().items()}
        assert account["raised"] == served + account["expired"] + account["still_waiting"]
        accounts.append(account)
    assert accounts[0]["raised"] == pytest.approx(PEOPLE * 9000 / 60, rel=0.05)
    # Unvisited, the last 1,800 of the 9,000 s wait half their patience, and the rest all of it.
    assert accounts[0]["waited_all_s"] / accounts[0]["raised"] == pytest.approx(1620, rel=0.02)
    for name in "expired", "waited_all_s":
        assert (np.diff([account[name] for account in accounts]) < 0).all()


def test_a_surge_that_is_too_large_is_refused_without_a_run():
    WaitingDemand().check_surge(people=100, factor=10, seconds=3600)
    with pytest.raises(desim.InputError, match="requests"):
        WaitingDemand().check_surge(people=100, factor=1e6, seconds=3600)


@pytest.mark.parametrize(("square", "share"), [(False, 1 / 4), (True, np.pi / 16)])
def test_residents_are_spread_evenly_over_their_area(square, share):
    residents = desim.Residents(spread_m=50, square=square, counts=[10_000])
    offsets_m = residents.draw_offsets_m(np.random.default_rng(0), 0)
    assert np.abs(offsets_m).max() <= 50
    assert_agrees(np.hypot(*offsets_m) < 25, share)
