"""A field mission's messages go out by satellite, relay or mast, or are carried home."""

import math

import numpy as np

import desim
from desim import setting
from desim.scenarios import field_mission, leo_access

REFERENCE_MHZ = 20.0  # the band of the relays and base stations; rates are per hertz of it


DEFAULTS = leo_access.IRIDIUM | {"tower_status": "up"}
SAMPLE_RELAYS = 2
SAMPLE_STATIONS = 4
LAP_RADIUS_M = 300.0


class Settings(
    field_mission.Settings, leo_access.SkySettings, desim.TowerSettings, defaults=DEFAULTS
):
    """The backhaul, beside the settings of `field_mission` and of the sky."""

    backhaul: str = setting("tracker", "the node-selection policy that picks the backhaul")
    backhaul_share: float = setting(
        0.02, "the share of a node's capacity that the fleet gets", 0, 1
    )
    slot_s: float = setting(10.0, "how often the backhaul is picked", 0.1, 3600)
    handover_s: float = setting(0.0, "the part of a slot that a change of node costs", 0, 3600)
    reward_cap: float = setting(12.0, "the bit/s/Hz at which a reward is certain", 0.001, 1e6)
    backhaul_power_dbm: float = setting(30.0, "the power on links to relays and stations", -50, 70)

    relays: int | None = setting(None, "UAVs that orbit sites; none: 0, or 2 in the sample", 0, 100)
    relay_range_m: float = setting(3000.0, "the reach of a relay", 0, 1e6)
    relay_altitude_m: float | None = setting(None, "their greatest height; none: ceiling_m", 1, 1e4)
    relay_endurance_s: float = setting(1800.0, "laps flown on a charge", 5, 1e9)
    relay_away_s: float = setting(900.0, "how long a relay is away to recharge", 1, 1e9)
    base_stations: int | None = setting(None, "masts at sites; none: 0, or 4 in the sample", 0, 100)
    mast_m: float = setting(25.0, "their height, and that of towers without one", 0, 1e3)
    stations_standing: int = setting(1, "how many outlast the aftershock", 0, 100)
    aftershock_s: float = setting(3600.0, "when the others fail", 0, 1e9)


def build(s: Settings) -> desim.Mission:
    """A field mission whose UAVs are the users of a network."""
    area = field_mission.read_area(s)
    backhaul = desim.Network(
        slots=math.ceil(s.deadline_s / s.slot_s),
        slot_s=s.slot_s,
        reward_cap=s.reward_cap,
        handover_s=s.handover_s,
        bandwidth_mhz=REFERENCE_MHZ,
    )
    backhaul.add_policies(desim.selection_policies() | desim.tracking_policies())
    mission = desim.RelayedMission(
        area.graph,
        backhaul=backhaul,
        policy=s.backhaul,
        share=s.backhaul_share,
        **field_mission.parts(s, area),
    )
    field_mission.equip(mission, s, area)
    add_relays(mission, s, area.airspace)
    add_base_stations(mission, s, area.airspace)
    if s.towers:
        add_towers(mission, s, area)
    leo_access.add_satellites(mission, s, area.land.lat, area.land.lon, s.deadline_s)
    return mission


def add_relays(mission: desim.Mission, s: Settings, airspace: desim.Airspace) -> None:
    """Relay UAVs that orbit sites, and leave in turn to recharge."""
    clear_sky = desim.PathLoss(  # both ends are in the air
        power_w=desim.from_dbm(s.backhaul_power_dbm),
        fading=desim.Rician(s.rician_k_db),
        gain_at_1m=desim.free_space(1.0, s.carrier_ghz),
        noise_w=desim.thermal_noise_w(REFERENCE_MHZ),
    )
    count = SAMPLE_RELAYS * (s.sites is None) if s.relays is None else s.relays
    for n, (x_m, y_m, _) in enumerate(spread(mission, count, offset=0.25)):
        relay = desim.OrbitingUAV(
            f"relay{n + 1}",
            mobility=lap(s, airspace, x_m, y_m),
            channel=desim.OverHills(clear_sky, airspace, s.carrier_ghz),
            range_m=s.relay_range_m,
            watts=desim.AIRFRAMES["matrice_350"].cruise_w,
            away_s=s.relay_away_s,
            endurance_s=s.relay_endurance_s,
            first_stint_s=s.relay_endurance_s * (n + 1) / count,  # so that they leave in turn
        )
        mission.add(relay)


def lap(s: Settings, airspace: desim.Airspace, x_m: float, y_m: float) -> desim.Circle:
    """The widest level circle round a site that keeps within the ceiling and the clearance."""
    altitude_m = s.relay_altitude_m or s.ceiling_m
    if not s.clearance_m <= altitude_m <= s.ceiling_m:
        raise desim.InputError("relay_altitude_m must be from clearance_m to ceiling_m")
    angles = np.radians(np.arange(0, 360, 2))
    for radius_m in LAP_RADIUS_M * np.array([1, 0.5, 0.25, 0.1, 0]):
        east_m, north_m = x_m + radius_m * np.cos(angles), y_m + radius_m * np.sin(angles)
        ground_m = airspace.ground_m(east_m, north_m)
        if (
            np.ptp(ground_m) <= altitude_m - s.clearance_m
            and airspace.is_open(east_m, north_m).all()
        ):
            break
    return desim.Circle(x_m, y_m, float(np.min(ground_m)) + altitude_m, float(radius_m), 1.5)


def add_towers(mission: desim.Mission, s: Settings, area: field_mission.Area) -> None:
    """The user's own masts. One on backup fails when that runs out."""
    towers = s.make_towers(area.sites)
    xy_m = np.array(area.land.to_xy(towers.lat, towers.lon))
    airspace = area.airspace
    if s.elevation:  # the ground has to reach as far as the towers
        airspace = s.make_airspace(area.land, np.hstack([area.graph.xy, xy_m]))
    for n, name in enumerate(towers.names):
        power_w = desim.from_dbm(min(s.backhaul_power_dbm, towers.power_dbm[n]))  # the weaker end
        link = power_w, towers.carrier_ghz[n], REFERENCE_MHZ, desim.TERRAINS[s.terrain]
        tower = desim.BaseStation(
            name,
            mobility=desim.Fixed(
                *airspace.above_ground(xy_m[0, n], xy_m[1, n], towers.height_m[n])
            ),
            channel=desim.OverHills(desim.AirToGround(*link), airspace),
            backhaul=towers.backhaul[n] or None,
        )
        mission.add(tower)
        if towers.status[n] != "up":
            mission.at(3600 * towers.backup_h[n] * (towers.status[n] == "backup"), tower.fail)
    mission.notes += [*towers.notes, *(f"assumed: {words}" for words in towers.assumed)]


def add_base_stations(mission: desim.Mission, s: Settings, airspace: desim.Airspace) -> None:
    """Base stations at sites, of which most fail in the aftershock."""
    power_w = desim.from_dbm(s.backhaul_power_dbm)
    channel = desim.AirToGround(power_w, s.carrier_ghz, REFERENCE_MHZ, desim.TERRAINS[s.terrain])
    is_sample = s.sites is None and s.towers is None
    count = SAMPLE_STATIONS * is_sample if s.base_stations is None else s.base_stations
    for n, (x_m, y_m, ground_m) in enumerate(spread(mission, count, offset=0)):
        station = desim.BaseStation(
            f"bs{n + 1}",
            mobility=desim.Fixed(x_m, y_m, ground_m + s.mast_m),
            channel=desim.OverHills(channel, airspace),
        )
        mission.add(station)
        if n >= s.stations_standing:
            mission.at(s.aftershock_s, station.fail)


def spread(mission: desim.Mission, count: int, offset: float) -> list[tuple[float, float, float]]:
    """The ground at sites evenly spaced along a tour of those in range."""
    tour = mission.tour(in_range=True)
    sites = [tour[int((n + offset) * len(tour) / count)] for n in range(count)]
    return [mission.flights.parked(mission.graph.positions[site]) for site in sites]


scenario = desim.Scenario(Settings, build, runs=10)

if __name__ == "__main__":
    desim.main(scenario)
