"""The backhaul, against values worked out by hand.

A mast gives an SNR of 15, which is 4 bit/s/Hz. A twentieth of its 10 MHz makes that 2 Mbit/s, or
20 Mbit in a slot of 10 s. Eight people each hand over a message of 29 Mbit at every visit.
The UAV flies 100 m at 20 m/s, arrives at 5 s, and has the messages 1.45 s later. Each then takes
14.5 s. What is still on board when it lands is delivered there.
"""

import math

import numpy as np
import pytest
from helpers import changed
from pytest import approx
from scenes import Actor, calling

import desim
from desim.scenarios import disaster_network

THROUGH_S = 6.45 + 14.5 * np.arange(1, 9)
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
        [7.1] + [20] * 11 + [4.9] + [0] * 9, abs=1e-3
    )
    assert figures(result, "visits", "served", "undelivered") == [1, 8, 0]
    assert figures(result, "backhaul_mbps", "backhaul_outage_share") == approx([2, 0])


def test_the_delay_runs_from_the_visit_to_the_end_of_each_message():
    assert figures(relay(), "mean_delay_s") == approx([THROUGH_S.mean() - ARRIVAL_S], abs=0.1)


def test_what_the_backhaul_has_not_taken_is_carried_home():
    result = relay(hover_s=65, deadline_s=80)
    assert figures(result, "served", "undelivered") == [8, 0]
    assert result.messages["node"].tolist() == ["mast"] * 4 + ["base"] * 4
    assert result.messages["delivered_s"].tolist() == approx([*THROUGH_S[:4], *[75] * 4], abs=0.02)


def test_a_later_visit_queues_behind_an_earlier_one():
    result = relay(hover_s=90, deadline_s=200)  # the second visit is at 95 s
    delays_s = [*(THROUGH_S - 5), *(THROUGH_S[:4] + 116 - 95), *[190 - 95] * 4]
    assert result.choices.query("step > 0")["reward"].tolist() == [8, 8]
    assert figures(result, "mean_delay_s") == approx([np.mean(delays_s)], abs=0.1)


def test_nothing_is_sent_until_it_has_been_collected():
    result = relay(snr=1)  # each of eight gets 1 Mbit/s of the 8 MHz, and so takes until 34 s
    assert figures(result, "mean_delay_s") == approx(
        [THROUGH_S.mean() + 29 - 1.45 - ARRIVAL_S], abs=0.1
    )


def test_an_outage_holds_back_the_messages_behind_it():
    result = relay(lambda mission: mission.at(40, mission["mast"].fail, for_s=50))
    through_s = np.array([*THROUGH_S[:2], *(90 + 14.5 * np.arange(1, 7))])  # the third starts again
    assert figures(result, "mean_delay_s") == approx([through_s.mean() - ARRIVAL_S], abs=0.1)
    assert figures(result, "backhaul_mbps", "backhaul_outage_share") == approx(
        [2 * 17 / 22, 5 / 22]
    )


def test_a_failed_uav_sends_nothing():
    def script(mission):
        mission.at(65, mission["uav"].fail)

    result = relay(script)
    assert figures(result, "served", "undelivered") == [4, 4]
    assert result.messages["fate"].tolist() == ["delivered"] * 4 + ["lost"] * 4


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
    busy_mbit = carried_mbit[carried_mbit > 0].to_numpy()
    assert busy_mbit[1:-1] == approx(mbps * slot_s)  # it starts and lands within slots


def day(**settings):
    return desim.run(
        "disaster_network", {"deadline_s": 7200, "elevation": "flat"} | settings, runs=1
    )


def test_without_a_backhaul_messages_are_carried_home_and_the_waits_say_so():
    by_air, carried = day(), day(backhaul_share=0, revisit_s=3600)
    assert set(carried.messages["node"]) == {"base"}
    landings_s = carried.sorties["landing_s"].round(6)
    assert set(carried.messages["delivered_s"].round(6)) <= set(landings_s)
    assert "longer than the 1 h asked for to get out" in carried.manifest["answers"][0]
    assert (
        day(backhaul_share=0).runs["mean_wait_all_s"][0] > by_air.runs["mean_wait_all_s"][0] + 300
    )


def test_each_shelters_rows_add_up():
    result = day(backhaul_share=0.001, failure_s=4000)
    service = result.service.set_index("place")
    fates = service[["served", "undelivered", "expired", "still_waiting"]].sum(axis=1)
    assert fates.tolist() == service["raised"].tolist()
    assert service["undelivered"].sum() == (result.messages["fate"] == "lost").sum() > 0
    latencies_s = result.messages.eval("delivered_s - created_s").groupby(result.messages["source"])
    assert latencies_s.mean().dropna().to_dict() == approx(service["latency_s"].dropna().to_dict())
    assert "never get out" in result.manifest["answers"][0]


def test_on_a_real_site_list_only_the_users_masts_stand(tmp_path):
    sites = tmp_path / "sites.csv"
    sites.write_text("name,lat,lon,people\nSchool,37.05,136.96,20\nClinic,37.06,136.95,30\n")
    towers = tmp_path / "towers.csv"
    towers.write_text(
        "name,lat,lon,state\nHill,37.055,136.95,up\nPort,37.05,136.97,down\nRoof,37.06,136.96,backup\n"
    )
    assert set(day(sites=sites).nodes["role"]) == {"uav", "station", "satellite"}
    result = day(sites=sites, towers=towers, tower_status_column="state", backup_h=1)
    assert result.nodes.query("role == 'base station'")["node"].tolist() == ["Hill", "Port", "Roof"]
    down = result.outages.set_index("node")["start_s"]
    assert (down["Port"], down["Roof"], "Hill" in down) == (0, 3600, False)


def test_the_relays_keep_within_the_ceiling():
    result = desim.run("disaster_network", {"deadline_s": 900, "relays": 6}, runs=1)
    tracks = result.tracks[result.tracks["node"].str.startswith("relay")]
    assert 110 < (tracks["z_m"] - tracks["ground_m"]).max() <= 120.1
    with pytest.raises(desim.InputError, match="ceiling_m"):
        day(relay_altitude_m=300)


def test_a_mast_whose_own_backhaul_is_down_takes_no_messages():
    def script(mission):
        mission.add(desim.Node("hub", channel=desim.FixedRate(100), serves_users=False))
        mission["mast"].backhaul = "hub"
        mission.at(40, mission["hub"].fail)

    assert relay(script).messages["node"].tolist() == ["mast"] * 2 + ["base"] * 6


def test_a_jammer_cuts_the_backhaul():
    def script(mission):
        mission["mast"].band = "a"
        mission.add(
            Actor("jammer", calling(math.inf), channel=steady(1e9), band="a", serves_users=False)
        )

    assert set(relay(script).messages["node"]) == {"base"}
