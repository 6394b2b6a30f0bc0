"""What must hold in every traced run of every mission."""

from pytest import approx


def assert_sound(result):
    settings = result.manifest["settings"]
    for run in result.runs[result.runs["run"].isin(result.manifest["traced"])].to_dict("records"):
        trace = result.trace(run["policy"], run["run"])
        uavs = trace.table("nodes").query("kind == 'MissionUAV'")
        rows = trace.schedule()[trace.schedule()["node"].isin(uavs["node"])]
        assert rows["energy_j"].sum() == approx(run["energy_j"])
        parts = "turn_j", "fly_j", "hover_j", "transmit_j", "climb_j", "descend_j"
        assert sum(run.get(part, 0) for part in parts) == approx(run["energy_j"])
        assert trace.table("choices")["reward"].sum() == run["served"]
        for uav in uavs.to_dict("records"):
            assert_flight_is_sound(trace, uav)
        if settings["demand"] == "waiting":
            fates = "served", "undelivered", "expired", "still_waiting"
            assert sum(run.get(fate, 0) for fate in fates) == run["raised"]
            assert run["duration_s"] <= settings["deadline_s"] + 1e-6


def assert_flight_is_sound(trace, uav):
    name = uav["node"]
    rows = trace.schedule(name).query("activity != 'backhaul'")
    assert (rows["battery_j"] >= uav["reserve_j"] - 1e-6).all()
    assert "empty" not in set(rows["activity"])
    assert trace.position(name, trace.end_s) == trace.position(name, 0)

    moves = rows[~rows["activity"].isin(["transmit", "spill", "send"])]
    assert moves["start_s"].tolist() == [0, *moves["end_s"]][:-1]
    timeline = trace.energy(name)
    ends = moves[(moves["end_s"] > moves["start_s"]) & (moves["activity"] == "fly")]
    charges_j = timeline["battery_j"].to_numpy()[timeline["time_s"].searchsorted(ends["end_s"])]
    assert charges_j == approx(ends["battery_j"].to_numpy(), abs=1e-9 * uav["capacity_j"])
