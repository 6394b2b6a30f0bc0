"""Clock times, the sites' status and last visits, and the table of drones."""

import math
from datetime import date, datetime, time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import desim
from desim.core.times_of_day import read_time_s, time_of_day
from desim.formats.fleet import read_fleet

TODAY = date(2024, 1, 11)


def written(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_text(text, "utf-8")
    return path


@pytest.mark.parametrize(
    ("hours", "texts"),
    [
        (8.5, ["8:30", "08:30:00", "0830", "8h30", "8:30 AM", "８：３０", "8時30分", "today 8:30"]),
        (8.5, ["2024-01-11T08:30", "2024/1/11 8:30", "11.01.2024 08:30", "1/11/2024 8:30 am"]),
        (8.5, ["11 Jan 2024 08:30", "Jan 11, 2024 at 8:30"]),
        (20, ["8 pm", "8:00p.m.", "20h", "20:00"]),
        (12, ["noon", "12:00 pm"]),
        (0.5, ["12:30 am", "0:30"]),
        (-2, ["yesterday 22:00", "10 pm yesterday", "2024-01-10 22:00"]),
    ],
)
def test_times_as_people_type_them(hours, texts):
    assert [read_time_s(text, TODAY) / 3600 for text in texts] == [hours] * len(texts)


@pytest.mark.parametrize(
    "text",
    [
        *("8", "8.30", "830", "0.354", "24:10", "8:75", "13:00 pm", "8:30-9:15", "afternoon"),
        *("2024-01-10", "2024-01-10 00:00:00", "Monday 8:30", "10/1 8:30", "2024-02-30 8:30"),
        *("8:30Z", "08:30+09:00", "8:30 JST", "03/04/2023 08:30"),
    ],
)
def test_a_time_that_could_mean_two_is_refused(text):
    with pytest.raises(desim.InputError):
        read_time_s(text, TODAY)


@given(st.integers(-10_000, 10_000))
def test_a_time_that_we_write_reads_back(minutes):
    assert read_time_s(time_of_day(60 * minutes + 59)) == 60 * minutes


def test_closed_sites_and_those_without_coordinates_are_set_aside_by_name(tmp_path):
    rows = "A,37,137,5,OPEN,8:20\nB,37.01,137,,Closed,soon\nC,,,900,,\nD,37.02,137,7,damaged,"
    path = written(tmp_path, f"name,lat,lon,people,Status,Last visit\n{rows}\nSource: city")
    sites = desim.read_sites(path)
    assert (sites.names, sites.people.tolist()) == (("A", "D"), [5, 7])
    assert sites.left_out == (("B", 0, "closed"), ("C", 900, "no coordinates"))
    assert sites.last_visit_s.tolist() == [30_000, -math.inf]
    assert any("'damaged', neither open nor closed" in note for note in sites.notes)
    with pytest.raises(desim.InputError, match="'damaged'; write open or closed"):
        desim.read_sites(path, status_column="status")
    ignored = desim.read_sites(path, status_column="", last_visit_column="", people_per_site=1)
    assert (len(ignored.names), ignored.last_visit_s) == (3, None)


@pytest.mark.parametrize(("heading", "left"), [("Open?", "A"), ("Closed?", "B")])
def test_yes_and_no_go_by_the_heading(tmp_path, heading, left):
    path = written(tmp_path, f"name,lat,lon,people,{heading}\nA,37,137,5,yes\nB,37,137.1,5,no")
    assert desim.read_sites(path, status_column=heading).names == (left,)


def test_a_spreadsheets_own_times_are_read(tmp_path):
    visits = [time(8, 20), datetime(2024, 1, 10, 23), None]
    table = pd.DataFrame({"lat": [37, 38, 39], "lon": 137, "people": 5, "last_visit": visits})
    table.to_excel(tmp_path / "sites.xlsx", index=False)
    sites = desim.read_sites(tmp_path / "sites.xlsx", date=TODAY)
    assert sites.last_visit_s.tolist() == [30_000, -3600, -math.inf]


def test_a_fleet_table(tmp_path):
    path = written(tmp_path, "Name;Ready;Charge (%)\nKite;now;62,5\nOwl;1 pm;100%\nTern;;0")
    assert read_fleet(path) == [("Kite", None, 0.625), ("Owl", 46_800, 1), ("Tern", None, 0)]


@pytest.mark.parametrize(
    ("rows", "fault"),
    [("A,,0.8", "or 80 %"), ("A,,120", "0 to 100"), ("A,,", "percentage"), ("A,,9\nA,,9", "own")],
)
def test_a_fleet_table_in_doubt_is_refused(tmp_path, rows, fault):
    with pytest.raises(desim.InputError, match=fault):
        read_fleet(written(tmp_path, f"name,ready,charge_pct\n{rows}"))
