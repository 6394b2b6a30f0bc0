"""The backhaul, against values worked out by hand.

A mast gives an SNR of 15, which is 4 bit/s/Hz. A twentieth of its 10 MHz makes that 2 Mbit/s, or
20 Mbit in a slot of 10 s. Eight people each hand over a message of 29 Mbit at every visit.
The UAV flies 100 m at 20 m/s, arrives at 5 s, and has the messages within 2 s. It starts to
send in the slot that opens at 10 s, and a message is through at the end of the slot that ends it.
"""

import numpy as np
import pytest
from helpers import changed
from pytest import approx

import desim
from desim.scenarios import disaster_network

THROUGH_S = np.array([30, 40, 60, 70, 90, 100, 120, 130])
ARRIVAL_S = 5


def steady(snr):
    return desim.PathLoss(power_w=snr, exponent=0, fading=desim.Steady(), gain_at_1m=1, noise_w=1)


def relay(
    script=lambda mission: None,
    deadline_s=215,
    hover_s=200,
    share=0.05,
    sites=((100, 0),),
    snr=2**20,
):
    def build(settings):
        mast = desim.BaseStation("mast", channel=steady(15))
        backhaul = desim.Network([mast], slots=100, slot_s=10, bandwidth_mhz=10)
        backhaul.add_policies(desim.selection_policies())
        mission = desim.RelayedMission(
            desim.ClusterGraph.of([f"camp{n}" for n in range(len(sites))], np.array(sites, float)),
            backhaul=backhaul,
            policy="ucb",
            share=share,
            residents=desim.Residents(counts=[8] * len(sites)),
            demand=desim.InstantDemand(probability=1),
            radio=desim.Radio(steady(snr), desim.Tdma(), 1, 8, 0.5, message_mbit=29),
            drone=desim.PaperDrone(10, 20, 2, 4, 1e4),
            battery=desim.Battery(1e5),
            hover_s=hover_s,
            deadline_s=deadline_s,
            uavs=len(sites),
        )
        mission.add_policies(desim.mission_policies(1))
        script(mission)
        return mission

    return desim.run(desim.Scenario(desim.Settings, build), policies="patrol", runs=1)


def figures(result, *metrics):
    return result.runs.loc[0, list(metrics)].tolist()


def test_messages_get_through_at_the_fleets_share_of_the_rate():
    result = relay()
    assert result.backhaul["carried_mbit"].tolist() == approx(
        [0] + [20] * 11 + [12] + [0] * 9, abs=1e-4
    )
    assert figures(result, "visits", "served", "undelivered") == [1, 8, 0]
    assert figures(result, "backhaul_mbps", "backhaul_outage_share") == approx([2, 0])


def test_the_delay_runs_from_the_visit_to_the_end_of_each_message():
    assert figures(relay(), "mean_delay_s") == approx([THROUGH_S.mean() - ARRIVAL_S], abs=0.1)


def test_only_whole_messages_count_when_the_day_ends():
    result = relay(hover_s=65, deadline_s=80)  # seven slots carry 140 Mbit, which is 4.8 messages
    assert figures(result, "served", "undelivered") == [4, 4]
    assert figures(result, "mean_delay_s") == approx([THROUGH_S[:4].mean() - ARRIVAL_S], abs=0.1)


def test_a_later_visit_queues_behind_an_earlier_one():
    result = relay(hover_s=90, deadline_s=200)  # the second visit is at 95 s
    delays_s = [*(THROUGH_S - 5), *(np.array([150, 160, 170, 190, 200]) - 95)]  # 261 to 377 Mbit
    assert result.choices.query("step > 0")["reward"].tolist() == [8, 5]
    assert figures(result, "mean_delay_s") == approx([np.mean(delays_s)], abs=0.1)


def test_nothing_is_sent_until_it_has_been_collected():
    result = relay(snr=1)  # each of eight gets 1 Mbit/s of the 8 MHz, and so takes until 34 s
    assert figures(result, "mean_delay_s") == approx([THROUGH_S.mean() + 30 - ARRIVAL_S], abs=0.1)


def test_an_outage_holds_back_the_messages_behind_it():
    result = relay(lambda mission: mission.at(40, mission["mast"].fail, for_s=50))
    through_s = THROUGH_S + 50 * (THROUGH_S > 40)
    assert figures(result, "mean_delay_s") == approx([through_s.mean() - ARRIVAL_S], abs=0.1)
    assert figures(result, "backhaul_mbps", "backhaul_outage_share") == approx(
        [2 * 17 / 22, 5 / 22]
    )


def test_a_failed_uav_sends_nothing():
    def script(mission):
        mission.at(65, mission["uav"].fail)

    assert figures(relay(script), "served", "undelivered") == [4, 4]


def test_two_uavs_take_equal_turns_at_one_mast():
    result = relay(share=0.1, sites=[(100, 0), (-100, 0)])
    assert figures(result, "served", "backhaul_mbps") == approx([16, 2])
    assert figures(result, "mean_delay_s") == approx([THROUGH_S.mean() - ARRIVAL_S], abs=0.1)


@pytest.mark.parametrize(("share", "slot_s"), [(0.001, 10), (0.002, 4)])
def test_disaster_network_gives_the_fleet_its_share_of_20_mhz(share, slot_s):
    def one_mast(mission):
        for node in mission.arms:
            mission.at(0, node.fail)
        mission.add(desim.BaseStation("mast", channel=steady(15)))

    changes = {"backhaul_share": share, "slot_s": slot_s, "deadline_s": 1500, "elevation": "flat"}
    result = desim.run(changed(disaster_network, one_mast), changes, policies="patrol", runs=1)
    mbps = 4 * 20 * share
    carried_mbit = result.backhaul["carried_mbit"]
    assert figures(result, "backhaul_mbps") == approx([mbps])
    assert carried_mbit[carried_mbit > 0].to_numpy() == approx(mbps * slot_s)
