import csv
import json
import math
import pickle
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from sgp4.exporter import export_omm, export_tle
from sgp4.io import fix_checksum
from skyfield.api import EarthSatellite, load, wgs84

from desim.core.errors import InputError
from desim.formats.orbits import read_orbits
from desim.models.orbits import WALKER_EPOCH, Constellation, Elements, sgp4_days, sky, walker
from desim.scenarios import leo_access

NANAO = 37.05, 136.96
DAY_S = 86_400
TIMESCALE = load.timescale(builtin=True)
EPOCH = datetime(2024, 3, 1, 6, 30, 15, tzinfo=UTC)
LOW = Elements(70001, sgp4_days(EPOCH), 1e-4, 0, 0, 0.002, 1.0, 1.2, 2.0, 0.0628, 3.0)
PAIR = [LOW.satrec(), LOW._replace(number=70002, node_rad=0.5, eccentricity=0.05).satrec()]
LINES = ["ALPHA", *export_tle(PAIR[0]), "BETA", *export_tle(PAIR[1])]
TLE = "\n".join(LINES) + "\n"


def omm(**changes):
    first, second = (
        {"OBJECT_NAME": name, **export_omm(_designated(satrec), name)}
        for name, satrec in zip(("ALPHA", "BETA"), PAIR, strict=True)
    )
    return [first, second | changes]


def _designated(satrec):
    satrec.intldesg = "24001A"
    return satrec


def omm_csv(separator=",", **changes):
    rows = omm(**changes)
    return "\n".join(separator.join(map(str, row)) for row in [rows[0], *map(dict.values, rows)])


def omm_kvn(**changes):
    units = {"MEAN_MOTION": " [rev/day]", "INCLINATION": " [deg]"}
    return "".join(
        "CCSDS_OMM_VERS = 2.0\nCOMMENT invented\n"
        + "".join(f"{key:18} = {value}{units.get(key, '')}\n" for key, value in row.items())
        for row in omm(**changes)
    )


def omm_xml(**changes):
    fields = ("".join(f"<{k}>{v}</{k}>" for k, v in row.items()) for row in omm(**changes))
    messages = "".join(f"<omm><segment><data>{one}</data></segment></omm>" for one in fields)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<ndm xmlns="urn:ccsds">{messages}</ndm>'


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "orbits.txt"
        path.write_bytes(text.encode())
        return read_orbits(path)

    return read


@pytest.fixture(scope="module")
def iridium_day(shared_data):
    constellation = read_orbits(shared_data / "orbits" / "iridium-NEXT_2019-03.tle")
    start = datetime(2019, 3, 10, tzinfo=UTC)
    return start, sky(constellation, *NANAO, start, DAY_S, 10)


SAME_ORBITS = {
    "tle": TLE,
    "windows": "\ufeff" + TLE.replace("\n", "  \r\n\r\n"),
    "space-track": TLE.replace("ALPHA", "0 ALPHA").replace("BETA", "0 BETA"),
    "pasted": "My satellites\n# a comment\n" + TLE.replace("\n", "\n  ").replace(" ", "\xa0"),
    "csv": omm_csv(EPHEMERIS_TYPE="0.0"),
    "spreadsheet": "Orbits\n" + omm_csv(";").replace(".", ","),
    "json": json.dumps(omm(NORAD_CAT_ID=799_500_001, EPOCH="2024-03-01T15:30:15+09:00")),
    "kvn": omm_kvn(EPOCH="2024-061T06:30:15.000"),
    "xml": omm_xml(),
    "json of strings": json.dumps([{k: str(v) for k, v in row.items()} for row in omm()]),
}


@pytest.mark.parametrize("form", SAME_ORBITS)
def test_every_format_gives_the_same_orbits(read, form):
    constellation = read(SAME_ORBITS[form])
    assert (constellation.names, constellation.epoch) == (("ALPHA", "BETA"), EPOCH)
    for ours, original in zip(constellation.satellites, PAIR, strict=True):
        moment = original.jdsatepoch, 1.0
        assert ours.sgp4(*moment)[1] == pytest.approx(original.sgp4(*moment)[1], abs=0.05)


def test_names_are_made_up_or_made_unique(read):
    assert read("\n".join(LINES[1:3] + LINES[4:])).names == ("NORAD 70001", "NORAD 70002")
    twice = read(TLE + TLE.replace("BETA", "ALPHA (2)"))
    assert len(set(twice.names)) == 4
    assert "70001, 70002" in sky(twice, *NANAO, EPOCH, 60, 10).notes[0]


def with_last(line):
    return "\n".join([*LINES[:5], line])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_last(LINES[5].replace("0500000", "0600000")), "line 6, BETA: the checksum"),
        (with_last(LINES[5][:50]), "line 6, BETA: a TLE line has 69"),
        (with_last(""), "line 6, BETA: TLE line 2 is missing"),
        ("\n".join(LINES[:4] + LINES[5:]), "line 5, BETA: TLE line 1 is missing"),
        (with_last(LINES[2]), "lines 5 and 6, BETA: .* different satellites"),
        (with_last(LINES[5].replace("0500000", "05OOOOO")), "lines 5 and 6, BETA: a field"),
        ("<html>Log in<br></html>", "not an OMM in XML"),
        (omm_kvn(BSTAR="n/a"), "entry 2, BETA: BSTAR"),
        (TLE + "GAMMA\n" + TLE, "line 7, GAMMA: no element lines"),
        (omm_csv(MEAN_MOTION="fast"), "line 3, BETA: MEAN_MOTION"),
        (omm_csv(EPOCH="2024-03-01 06:30"), "line 3, BETA: EPOCH"),
        (json.dumps(omm(ECCENTRICITY=1.5)), "entry 2, BETA: ECCENTRICITY"),
        (json.dumps(omm(INCLINATION=math.nan)), "entry 2, BETA: INCLINATION"),
        ("No GP data found", "neither TLE nor OMM"),
        (json.dumps([{}] * 20_001), "limit of 20,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_corrupt_set_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def with_field(column, text):
    line = LINES[4][:column] + text + LINES[4][column + len(text) :]
    return TLE.replace(LINES[4], fix_checksum(line))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (with_field(62, "4"), "SGP4-XP"),
        (with_last(fix_checksum(LINES[5].replace(" 14.39", " 19.39"))), "decayed"),
        (omm_csv(EPHEMERIS_TYPE=4, BSTAR=""), "SGP4-XP"),
        (omm_csv(MEAN_MOTION=19.39), "decayed"),
        (omm_xml(MEAN_ELEMENT_THEORY="DSST"), "MEAN_ELEMENT_THEORY is DSST"),
        (omm_kvn(REF_FRAME="EME2000"), "REF_FRAME is EME2000"),
        (json.dumps(omm(TIME_SYSTEM="TAI")), "TIME_SYSTEM is TAI"),
    ],
    ids=lambda value: value[:20],
)
def test_a_set_that_sgp4_cannot_use_is_left_out_by_name(read, text, reason):
    constellation = read(text)
    assert constellation.names == ("ALPHA",)
    assert constellation.notes == (f"1 of 2 element sets left out: BETA ({reason})",)


def test_a_file_with_no_set_left_is_refused(read):
    with pytest.raises(InputError, match=r"no element set can be used: BETA \(SGP4-XP\)"):
        read(with_field(62, "4").split("\n", 3)[3])


@pytest.mark.parametrize(
    ("field", "drag"), [("64000-10", 6.4e-11), ("-6400-12", -6.4e-13), ("-64000-4", -6.4e-5)]
)
def test_drag_keeps_its_size_with_an_exponent_of_two_digits(read, field, drag):
    elements = Elements.of(read(with_field(53, field)).satellites[1])
    assert elements.drag == pytest.approx(drag, rel=1e-9, abs=0)
    usual = Elements.of(read(TLE).satellites[1])
    assert elements._replace(drag=usual.drag) == pytest.approx(usual, rel=1e-12)


def test_the_table_of_passes_says_which_the_window_cuts():
    network = leo_access.build(leo_access.Settings(slots=300))
    passes = network.tables["passes"]
    assert {"start", "end", "both"} <= set(passes["cut_off"])
    for rise_s, set_s, cut in zip(
        passes["rise_s"], passes["set_s"], passes["cut_off"], strict=True
    ):
        assert (rise_s < 1e-6) == (cut in ("start", "both"))
        assert (set_s > 300 - 1e-6) == (cut in ("end", "both"))


def test_a_tle_file_has_a_limit(read, monkeypatch):
    monkeypatch.setattr("desim.formats.orbits.MAX_SATELLITES", 1)
    with pytest.raises(InputError, match="limit"):
        read(TLE)


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_public_omm_files_agree_with_skyfield(shared_data, suffix):
    stations = read_orbits(shared_data / "orbits" / f"celestrak_stations_omm.{suffix}")
    with (shared_data / "orbits" / "celestrak_stations_omm.csv").open() as file:
        theirs = [EarthSatellite.from_omm(TIMESCALE, row).model for row in csv.DictReader(file)]
    assert (len(stations.names), stations.names[0]) == (27, "ISS (ZARYA)")
    for ours, other in zip(stations.satellites, theirs, strict=True):
        moment = other.jdsatepoch, 1.0
        assert ours.sgp4(*moment)[1] == pytest.approx(other.sgp4(*moment)[1], abs=1e-3)


def test_oneweb_is_always_in_view(shared_data):
    oneweb = read_orbits(shared_data / "orbits" / "oneweb_2026-05.tle")
    assert (len(oneweb.names), f"{oneweb.epoch:%Y-%m}") == (651, "2026-05")
    passes = [one for seen in sky(oneweb, *NANAO, oneweb.epoch, 3600, 10) for one in seen.passes]
    assert all(any(p.rise_s <= time_s <= p.set_s for p in passes) for time_s in range(0, 3601, 60))


def skyfield_view(sighting, place, start, times_s):
    satellite = EarthSatellite.from_satrec(sighting.orbit.satrec, TIMESCALE)
    times = TIMESCALE.from_datetime(start) + np.asarray(times_s) / DAY_S
    return (satellite - wgs84.latlon(*place)).at(times).altaz()


@pytest.mark.parametrize("place", [NANAO, (-33.9, -70.7), (69.6, 180.0)])
def test_positions_agree_with_skyfield(place):
    for sighting in sky(Constellation(("A", "B"), PAIR), *place, EPOCH, DAY_S, 0):
        times_s = np.linspace(0, DAY_S, 50)
        up, around, distance = skyfield_view(sighting, place, EPOCH, times_s)
        ground_m = distance.m * np.cos(up.radians)
        east, north = ground_m * np.sin(around.radians), ground_m * np.cos(around.radians)
        theirs = [east, north, distance.m * np.sin(up.radians)]
        np.testing.assert_allclose(sighting.orbit.track(times_s), theirs, atol=20)


def test_iridium_passes_agree_with_skyfield(iridium_day):
    start, sightings = iridium_day
    begin = TIMESCALE.from_datetime(start)
    assert len(sightings) == 75
    for sighting in sightings:
        satellite = EarthSatellite.from_satrec(sighting.orbit.satrec, TIMESCALE)
        times, kinds = satellite.find_events(wgs84.latlon(*NANAO), begin, begin + 1, 10)
        theirs_s = (times - begin) * DAY_S
        ours_s = [at_s for one in sighting.passes for at_s in one[:2] if 0 < at_s < DAY_S]
        assert ours_s == pytest.approx(theirs_s[kinds != 1], abs=0.75)
        peaks = skyfield_view(sighting, NANAO, start, theirs_s[kinds == 1])[0].degrees
        for peak_s, peak_deg in zip(theirs_s[kinds == 1], peaks, strict=True):
            (ours,) = (one for one in sighting.passes if one.rise_s <= peak_s <= one.set_s)
            assert ours.peak_deg == pytest.approx(peak_deg, abs=0.02)


def test_iridium_covers_nanao(iridium_day):
    times_s = np.arange(0, DAY_S, 20.0)
    highest_deg = np.max([seen.orbit.elevation_deg(times_s) for seen in iridium_day[1]], axis=0)
    assert highest_deg.min() > 9.5
    assert np.mean(highest_deg > 10) > 0.999  # it dips below for seconds, in skyfield too
    assert np.mean(highest_deg > 30) == pytest.approx(0.38, abs=0.01)


@pytest.mark.parametrize("mask_deg", [0, 10, 70])
def test_passes_are_exactly_the_times_above_the_mask(mask_deg):
    shell, times_s = walker(120, 10, 350, 53), np.arange(0.5, 3600)
    passes = {s.name: s.passes for s in sky(shell, *NANAO, EPOCH, 3600, mask_deg)}
    assert passes
    for name, orbit, _ in sky(shell, *NANAO, EPOCH, 3600, 0):
        inside = np.zeros(len(times_s), bool)
        for rise_s, set_s, peak_deg in passes.get(name, ()):
            assert 0 <= rise_s < set_s <= 3600
            assert peak_deg >= mask_deg
            inside |= (rise_s <= times_s) & (times_s <= set_s)
        margin_deg = orbit.elevation_deg(times_s) - mask_deg
        assert (abs(margin_deg[inside != (margin_deg > 0)]) < 0.005).all()


def test_a_pass_of_seconds_is_found_and_a_window_clips_a_pass():
    one = Constellation(("A",), PAIR[:1])
    whole = sky(one, *NANAO, EPOCH, DAY_S, 10)[0].passes[0]
    grazing = sky(one, *NANAO, EPOCH, whole.set_s, whole.peak_deg - 0.001)[0].passes[0]
    assert 0 < grazing.set_s - grazing.rise_s < 10
    start = (EPOCH + timedelta(seconds=whole.rise_s + 5)).astimezone(timezone(timedelta(hours=9)))
    (clipped,) = sky(one, *NANAO, start, 20, 10)[0].passes
    assert clipped[:2] == (0, 20)
    assert 10 < clipped.peak_deg < whole.peak_deg


@pytest.mark.parametrize("days", [3, 25])
def test_decayed_and_stale_satellites_are_named(days):
    falling = LOW._replace(motion_rad_min=0.0712, drag=0.01).satrec()
    stale = LOW._replace(epoch_days=LOW.epoch_days - 400).satrec()
    start = EPOCH + timedelta(days)
    seen = sky(Constellation(("A", "B", "C"), [PAIR[0], falling, stale]), *NANAO, start, DAY_S, 0)
    assert [sighting.name for sighting in seen] == ["A"]
    assert f"B (decayed, by SGP4), C (elements {400 + days} days" in seen.notes[0]
    with pytest.raises(InputError, match=r"B \(decayed"):
        sky(Constellation(("B",), [falling]), *NANAO, start, DAY_S, 0)


def test_a_start_far_from_the_epoch_is_refused_unless_the_orbits_are_designed():
    with pytest.raises(InputError, match=r"over 30 days .* 2024-03-01"):
        sky(Constellation(("A", "B"), PAIR), *NANAO, EPOCH - timedelta(31), 3600, 10)
    assert sky(walker(66, 6, 780, 86.4), *NANAO, EPOCH + timedelta(4000), 3600, 10)


@pytest.mark.parametrize(("inclination_deg", "plane_step_deg"), [(86.4, 30), (53, 60)])
def test_walker_patterns(inclination_deg, plane_step_deg):
    shell = walker(66, 6, 780, inclination_deg, phasing=2)
    first, second, neighbour = (shell.satellites[index] for index in (0, 1, 11))
    assert (shell.epoch, len(set(shell.names))) == (WALKER_EPOCH, 66)
    assert math.degrees(neighbour.nodeo - first.nodeo) == pytest.approx(plane_step_deg)
    assert math.degrees(neighbour.mo - first.mo) == pytest.approx(2 * 360 / 66)
    assert math.degrees(second.mo - first.mo) == pytest.approx(360 / 11)
    assert first.alta * first.radiusearthkm == pytest.approx(780, abs=5)
    with pytest.raises(InputError, match="multiple of planes"):
        walker(65, 6, 780, inclination_deg)


def test_an_orbit_survives_the_trip_to_a_worker(read):
    seen = sky(read(TLE), *NANAO, EPOCH, DAY_S, 10)
    orbit, copy = seen[0].orbit, pickle.loads(pickle.dumps(seen))[0].orbit
    assert copy.at(5000.0) == pytest.approx(orbit.at(5000.0), abs=0.01)
    ends = orbit.track(np.array([0, orbit.step_s()]))
    assert np.linalg.norm(ends.mean(axis=1) - orbit.at(orbit.step_s() / 2)) < 120
