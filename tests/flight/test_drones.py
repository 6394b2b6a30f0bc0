"""Drones and radio links against outside values. `pytest -s` prints the drone logs' figures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from desim.core.errors import InputError
from desim.flight.airframes import AIRFRAMES, AUTOPILOTS
from desim.flight.drones import Multirotor
from desim.models.places.geodesy import LocalMap
from desim.models.radio.channels import BUDGETS, TERRAINS, Path

M100 = AIRFRAMES["matrice_100"]
UNLIMITED = replace(AUTOPILOTS["px4"], ground_speed_m_s=30, descent_m_s=5)
LOGGED_RATES = {"climb_m_s": 2.9, "descent_m_s": 1.6, "autopilot": UNLIMITED}  # typical of the logs


@pytest.fixture(scope="module")
def logs(shared_data):
    return pd.read_csv(shared_data / "energy" / "m100_flight_summary.csv")


@pytest.fixture(scope="module")
def held_out(logs):
    """Route R1 with a payload. The preset rests on the hovers and the flights without one."""
    flights = logs.query("route == 'R1' and payload_g > 0 and flight != 16")  # 16 gives the route
    return flights.astype({"altitude_m": float})


@pytest.fixture(scope="module")
def legs(shared_data):
    """R1 is a triangle: its three sides, as complex numbers, from the track of flight 16."""
    log = pd.read_csv(shared_data / "energy" / "m100_flight_16.csv")
    lat, lon = log.position_y.to_numpy(), log.position_x.to_numpy()
    x_m, y_m = LocalMap(lat[0], lon[0]).to_xy(lat, lon)
    track = x_m + 1j * y_m
    far = abs(track).argmax()
    wide = abs((track / track[far]).imag).argmax()
    return np.diff([0, *track[sorted([far, wide])], 0])


def predict(flight, legs, **rates):
    """Seconds and watt-hours, from a flight's settings alone."""
    drone = Multirotor(M100, flight.payload_g / 1e3, flight.altitude_m, flight.speed_m_s, **rates)
    costs = [drone.vertical(0, drone.altitude_m), drone.vertical(drone.altitude_m, 0)]
    costs += [drone.fly(abs(leg), np.angle(leg, deg=True)) for leg in legs]
    costs += [drone.turn(abs(angle), 0) for angle in np.angle(legs[1:] / legs[:-1], deg=True)]
    return np.sum(costs, axis=0) / (1, 3600)


def errors(flights, legs, **rates):
    seconds, energy_wh = np.transpose([predict(f, legs, **rates) for f in flights.itertuples()])
    return pd.DataFrame(
        {
            "from settings": energy_wh / flights.energy_wh - 1,
            "given the time": energy_wh * flights.powered_s / seconds / flights.energy_wh - 1,
            "time": seconds / flights.powered_s - 1,
        }
    )


@pytest.mark.parametrize("rates", [{}, LOGGED_RATES], ids=["defaults", "logged rates"])
def test_the_matrice_100_predicts_flights_it_was_not_fitted_on(held_out, legs, rates):
    error = errors(held_out, legs, **rates)
    print(f"\n{len(error)} flights of {abs(legs).sum():.0f} m; errors in %")
    for title, table in {
        "size": error.abs().quantile([0.5, 0.9, 1]),
        "median, signed": error.median(),
        "median by height": error.groupby(held_out.altitude_m).median(),
    }.items():
        print(f"\n{title}\n{(100 * table).round(1).to_string()}")
    assert len(error) > 100
    assert error["from settings"].median() > -0.02, "it must not be hopeful"
    assert error["given the time"].abs().median() < 0.05
    # The defaults climb and descend as stock autopilots do, which is slower than these flights did.
    assert error["from settings"].abs().median() < (0.05 if rates else 0.10)


@pytest.mark.xfail(strict=True, reason="the median error at the default rates is 5.5 %")
def test_the_matrice_100_is_within_5_per_cent_at_the_defaults(held_out, legs):
    assert errors(held_out, legs)["from settings"].abs().median() < 0.05


def test_the_matrice_100_hovers_at_the_logged_power(logs):
    hovers_w = logs.query("route == 'H'").powered_mean_power_w
    assert M100.power_w(0) == pytest.approx(hovers_w.mean(), abs=0.5)


@pytest.mark.parametrize(("payload_kg", "level_w"), [(0, 457), (0.25, 503), (0.5, 549)])
def test_payload_costs_what_it_did_in_level_flight(payload_kg, level_w):
    mean_w = np.mean([M100.power_w(airspeed_m_s, payload_kg) for airspeed_m_s in (4, 6, 8, 10)])
    assert mean_w == pytest.approx(level_w, rel=0.03)


def test_climb_and_descent_draw_the_logged_power():
    drone = Multirotor(M100, payload_kg=0, **LOGGED_RATES)
    for from_m, to_m, power_w in [(20, 100, 557), (100, 20, 454)]:
        seconds, joules = drone.vertical(from_m, to_m)
        assert joules / seconds == pytest.approx(power_w)


@pytest.mark.parametrize(("name", "seconds"), [("px4", 71.9), ("ardupilot", 80)])
def test_the_last_metres_of_a_landing_are_slow(name, seconds):
    drone = Multirotor(M100, descent_m_s=4, autopilot=AUTOPILOTS[name])
    assert drone.vertical(drone.altitude_m, 0).seconds == pytest.approx(seconds, abs=0.01)


@pytest.mark.parametrize(("distance_m", "seconds"), [(0, 0), (10, 4), (57.6, 9.6), (1200, 104.8)])
def test_it_gathers_speed_and_brakes(distance_m, seconds):
    assert Multirotor(M100).fly(distance_m, 0).seconds == pytest.approx(seconds)


def test_waypoints_on_a_level_line_cost_nothing():
    drone = Multirotor(M100, wind_m_s=5, wind_from_deg=30)
    steps = drone.follow([(x_m, 0, 100) for x_m in (0, 5, 12, 400, 990, 1000)], 0)
    assert np.sum([step[2:4] for step in steps], axis=0) == pytest.approx(drone.fly(1000, 0))


def test_the_wind_margin_is_the_power_of_holding_the_ground_speed():
    drone = Multirotor(M100, payload_kg=0)
    (step,) = drone.follow([(0, 0, 100), (5000, 0, 100)], 0)
    excess_w = drone.exposure_j([step]) / step.seconds
    assert excess_w.max() == pytest.approx(M100.power_w(15) - M100.power_w(12))
    assert excess_w.min() == pytest.approx(M100.power_w(9) - M100.power_w(12))
    assert drone.margin_w(0) == pytest.approx((excess_w.max() + excess_w.min()) / 2)


@pytest.mark.parametrize("name", AIRFRAMES)
def test_heavier_takes_more(name):
    frames = [AIRFRAMES[name].changed(mass_kg=mass_kg) for mass_kg in (3, 6.5, 12)]
    light_w, middling_w, heavy_w = (Multirotor(frame).holding_w for frame in frames)
    assert light_w < middling_w < heavy_w


def test_the_default_payload_is_one_that_the_drone_can_lift():
    assert [Multirotor(AIRFRAMES[name]).load_kg for name in ("matrice_350", "mavic_3")] == [
        0.5,
        0.135,
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"payload_kg": 10}, "payload_limit_kg=2.73"),
        ({"wind_m_s": 18, "airspeed_m_s": 23}, "wind_limit_m_s=12"),
        ({"airspeed_m_s": 21}, "top_speed_m_s=23"),
    ],
)
def test_what_is_past_a_presets_limits_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Multirotor(AIRFRAMES["matrice_350"], **settings)


@pytest.mark.parametrize(
    ("name", "airspeed_m_s", "minutes"),
    [
        ("matrice_350", 8, 55),
        ("mavic_3", 9, 46),
        ("mavic_3", 0, 40),
        ("mavic_3_enterprise", 9, 45),
        ("mavic_3_enterprise", 0, 38),
    ],
)
def test_presets_last_as_long_as_their_makers_say(name, airspeed_m_s, minutes):
    frame = AIRFRAMES[name]
    assert 60 * frame.battery_wh / frame.power_w(airspeed_m_s) == pytest.approx(minutes, abs=0.05)


def test_the_matrice_350_borrows_the_shape_of_the_matrice_100():
    frame = AIRFRAMES["matrice_350"]
    assert frame.hover_w == pytest.approx(frame.cruise_w * M100.hover_w / M100.cruise_w, abs=0.5)


def test_zengs_reference_values():
    speeds = np.arange(0.01, 30, 0.01)
    power_w = np.array([AIRFRAMES["zeng"].power_w(speed) for speed in speeds])
    per_metre = power_w / speeds
    assert AIRFRAMES["zeng"].power_w(0) == pytest.approx(168.49, abs=0.005)
    assert (power_w.min(), speeds[power_w.argmin()]) == pytest.approx((126.01, 10.21), abs=0.005)
    assert per_metre.min() == pytest.approx(8.829, abs=0.0005)
    assert speeds[per_metre.argmin()] == pytest.approx(18.30, abs=0.005)


@pytest.mark.parametrize("bearing_deg", [0, 30, 90, 135])
def test_out_and_back_takes_longer_in_wind(bearing_deg):
    calm, windy = (
        np.add(drone.fly(1000, bearing_deg), drone.fly(1000, bearing_deg + 180))
        for drone in (Multirotor(M100), Multirotor(M100, wind_m_s=6))
    )
    assert (windy > 1.1 * calm).all()


def test_the_wind_triangle():
    drone = Multirotor(M100, airspeed_m_s=13, wind_m_s=5, wind_from_deg=0, autopilot=UNLIMITED)
    east, north, south = 0, 90, 270  # bearings run anticlockwise from east
    assert drone.ground_speed_m_s(np.array([east, north, south])) == pytest.approx([12, 8, 18])
    assert drone.holding_w == pytest.approx(M100.power_w(5, 0.5))
    assert replace(drone, autopilot=AUTOPILOTS["px4"]).ground_speed_m_s(south) == 12


@pytest.mark.parametrize("wind_m_s", [8, 9])
def test_wind_at_or_above_the_airspeed_is_refused(wind_m_s):
    with pytest.raises(InputError, match="wind_m_s"):
        Multirotor(M100, airspeed_m_s=8, wind_m_s=wind_m_s)


@pytest.mark.parametrize(("name", "cnr_db"), [("handheld", 6.6), ("dish", 8.5)])
def test_the_3gpp_link_budgets(name, cnr_db):
    path = Path(1_075_090 * np.cos(np.radians(30)), 1_075_090 * np.sin(np.radians(30)))
    # The report rounds each term of the budget to 0.1 dB.
    assert 10 * np.log10(BUDGETS[name].mean_snr(path)) == pytest.approx(cnr_db, abs=0.15)


@pytest.mark.parametrize(
    ("name", "widest_deg"),
    [("suburban", 20.34), ("urban", 42.44), ("dense_urban", 54.62), ("high_rise", 75.52)],
)
def test_the_elevation_of_widest_coverage(name, widest_deg):
    terrain, elevation_deg = TERRAINS[name], np.arange(0, 90, 0.001)
    clear = terrain.line_of_sight(elevation_deg)
    excess_db = clear * terrain.clear_loss_db + (1 - clear) * terrain.blocked_loss_db
    radius = np.cos(np.radians(elevation_deg)) * 10 ** (-excess_db / 20)  # at a fixed mean loss
    assert elevation_deg[radius.argmax()] == pytest.approx(widest_deg, abs=0.005)
