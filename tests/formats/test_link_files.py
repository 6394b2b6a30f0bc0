import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import desim
from desim.core.errors import InputError
from desim.formats.links import read_links

MOMENTS = [datetime(2023, 4, 13, 23, 59, 58) + timedelta(seconds=second) for second in range(4)]
RATES = [[144.5, 1234], [0, 85.9], [192, 1.75], [7, 0]]


def table(times=None, header="time,sat,cell"):
    times = times or [str(moment) for moment in MOMENTS]
    lines = [f"{time},{sat},{cell}" for time, (sat, cell) in zip(times, RATES, strict=True)]
    return "\n".join([header, *lines]) + "\n"


def spelled(spelling, **options):
    return table([moment.strftime(spelling) for moment in MOMENTS], **options)


PLAIN = table()


def assert_plain(log):
    assert log.names == ("sat", "cell")
    assert log.times_s.tolist() == [0, 1, 2, 3]
    assert log.step_s == 1
    np.testing.assert_allclose(log.rates_mbps, RATES)


SAME_LOG = {
    "plain": PLAIN,
    "title": "Drive of 13 April\n\n" + PLAIN,
    "decimal commas": PLAIN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "grouped": PLAIN.replace("1234", '"1,234"'),
    "units in cells": PLAIN.replace("144.5", "144.5 Mbps"),
    "units in headings": "time,sat (kbit/s),cell [MB/s]\n"
    + "".join(f"{n},{sat * 1000},{cell / 8}\n" for n, (sat, cell) in enumerate(RATES)),
    "other columns": table(
        [f"{n},{moment},44.1,dry" for n, moment in enumerate(MOMENTS)], ",time,lat,road,sat,cell"
    ),
    "newest first": "\n".join(["time,sat,cell", *PLAIN.split("\n")[:0:-1]]),
    "totals": PLAIN + "Total,343.5,1321.65\n",
    "written twice": PLAIN + PLAIN.split("\n")[2],
    "day first": spelled("%d/%m/%Y %H:%M:%S"),
    "month first": spelled("%m/%d/%Y %I:%M:%S %p"),
    "dots": spelled("%d.%m.%Y %H:%M:%S"),
    "japanese": spelled("%Y年%m月%d日 %H:%M:%S"),
    "month's name": spelled("%d %b %Y %H:%M:%S"),
    "offset": spelled("%Y-%m-%dT%H:%M:%S.000+09:00"),
    "clocks go back": table(
        [
            f"2023-11-05T01:{at}"
            for at in ("59:58-04:00", "59:59-04:00", "00:00-05:00", "00:01-05:00")
        ]
    ),
    "named zone": spelled("%Y-%m-%d %H:%M:%S EDT"),
    "compact": spelled("%Y%m%d%H%M%S"),
    "clock past midnight": spelled("%H:%M:%S"),
    "clocks go back, as a browser writes it": table(
        [
            f"Sun Oct 29 2023 02:{at} (Central European Time)"
            for at in ("59:58 GMT+0200", "59:59 GMT+0200", "00:00 GMT+0100", "00:01 GMT+0100")
        ]
    ),
    "clocks go back, west of Greenwich": table(
        [
            f"2023-11-05 01:{at}"
            for at in ("59:58 UTC-2:30", "59:59 UTC−02:30", "00:00 GMT-3:30", "00:01 GMT-0330")
        ]
    ),
    "units in the times": table(["0 s", "1000 ms", "2 s", "0.05 min"]),
    "grouped times": "time_ms;sat;cell\n0;144,5;1234\n1.000;0;85,9\n2.000;192;1,75\n3.000;7;0\n",
    "microseconds": table([0, 1e6, 2e6, 3e6], "time (µs),sat,cell"),
    "date and time": spelled("%Y-%m-%d,%H:%M:%S", header="Date,Time,sat,cell"),
    "seconds": table([10, 11, 12, 13], "t,sat,cell"),
    "milliseconds": table([0, 1000, 2000, 3000], "time_ms,sat,cell"),
    "since 1970": table([1_681_430_398_000 + 1000 * second for second in range(4)]),
    "spreadsheet days": table([f"{45_029.5 + second / 86_400:.8f}" for second in range(4)]),
    "json": json.dumps([{"time": n, "sat": a, "cell": b} for n, (a, b) in enumerate(RATES)]),
}


@pytest.mark.parametrize("form", SAME_LOG)
def test_every_form_gives_the_same_log(saved, form):
    assert_plain(read_links(saved(SAME_LOG[form])))


def test_a_spreadsheet_gives_the_same_log(tmp_path):
    frame = pd.DataFrame(RATES, pd.Index(MOMENTS, name="Time"), ["sat", "cell"])
    frame.to_excel(tmp_path / "log.xlsx")
    assert_plain(read_links(tmp_path / "log.xlsx"))


def test_headings_tell_links_from_other_measures(saved):
    headings = "time,bs 2,LTE speed,7,dish,Distance,battery,temperature,retransmits,rtt_ms,dead"
    log = read_links(saved(f"{headings}\n0{',5' * 9},\n1{',5' * 9},\n"))
    assert log.names == ("bs 2", "LTE speed", "7", "dish")
    assert (log.rates_mbps == 5).all()
    assert log.notes[0].endswith("Distance, battery, temperature, retransmits, rtt_ms, dead")


def test_a_heading_without_a_unit_beside_one_with_is_refused(saved):
    path = saved("time,dish_mbit_s,Total Mbps,speed (m/s),Distance\n0,5,5,9,80\n1,5,5,9,90\n")
    with pytest.raises(InputError, match="not Distance; set link_columns='dish_mbit_s'"):
        read_links(path)
    assert read_links(path, link_columns="dish_mbit_s").names == ("dish",)


@pytest.mark.parametrize(
    ("heading", "cell", "mbps"),
    [
        ("a", "12.5 MB/s", 100),
        ("a", "12.5Mb/s", 12.5),
        ("a (kbit/s)", "12.5 Mbps", 12.5),
        ("a (MiB/s)", "12.5", 104.8576),
        ("a (KiB/s)", "300", 2.4576),
        ("a_bits_per_second", "9000", 0.009),
        ("a_bytes_sec", "9000", 0.072),
        ("aKbps", "9000", 9),
        ("a [MBPS]", "9", 9),
        ("a (MBps)", "9", 72),
        ("a (Mo/s)", "9", 72),
        ("a (gigabits per second)", "1.5", 1500),
    ],
)
def test_a_stated_unit_is_obeyed(saved, heading, cell, mbps):
    log = read_links(saved(f"time,{heading}\n0,{cell}\n1,{cell}\n"))
    assert log.names == ("a",)
    np.testing.assert_allclose(log.rates_mbps, mbps)


def test_the_g_of_5g_is_no_prefix(saved):
    log = read_links(saved("time,5G bps,lte_m_bit_s\n0,9000,20\n1,9000,20\n"))
    assert log.names == ("5G", "lte_m")
    assert log.rates_mbps[0] == pytest.approx([0.009, 0.00002])


@pytest.mark.parametrize("heading", ["a (MB/min)", "rx_bytes", "a (pkt/s)", "a_kb_s", "dlkbps"])
def test_a_unit_that_is_no_clear_rate_is_refused(saved, heading):
    with pytest.raises(InputError, match=r"not data per second|bits or bytes"):
        read_links(saved(f"time,{heading}\n0,5\n1,5\n"))


def test_gaps_and_blanks_are_kept_and_named(saved):
    log = read_links(saved(table([0, 1, 2, 12]).replace("85.9", "n/a")))
    assert (log.times_s.tolist(), log.step_s) == ([0, 1, 2, 12], 1)
    assert np.argwhere(np.isnan(log.rates_mbps)).tolist() == [[1, 1]]
    assert log.notes == (
        "9 s are missing, in 1 gap; the longest follows line 4",
        "blank rates: cell 1 (from line 3)",
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            spelled("%d/%m/%Y %H:%M:%S").replace("13/", "03/").replace("14/", "04/"),
            {"time_format": "%d/%m/%Y %H:%M:%S"},
        ),
        (table(["07:14", "07:15", "07:16", "07:17"]), {"time_format": "%M:%S"}),
        (spelled("%Hh%M.%S"), {"time_format": "%Hh%M.%S"}),
        (table(header="when,sat,cell"), {"time_column": "when"}),
    ],
)
def test_the_message_names_the_setting_that_makes_the_file_work(saved, text, options):
    with pytest.raises(InputError, match="".join(options)):
        read_links(saved(text))
    assert_plain(read_links(saved(text), **options))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spelled("%Y-%m-%d %H:%M"), "line 2 and line 3 have the same time.* dropped the seconds"),
        (PLAIN.replace("2023-04-14 00:00:01", "now"), "line 5: 'now': not a date"),
        (PLAIN.replace("23:59:58", "23:59:58+09:00"), "line 3: .* has no time zone"),
        (PLAIN.replace("85.9", "-1"), "line 3, cell: -1 Mbit/s"),
        (PLAIN.replace("85.9", "85900000"), "line 3, cell: .* other unit in the heading"),
        (PLAIN.replace("85.9", "fast"), "line 3, cell: 'fast' is not a number"),
        (PLAIN.replace("85.9", "inf"), "line 3, cell: 'inf' is not a number"),
        (PLAIN.replace("85.9", "85.9 MB"), "line 3, cell: '85.9 MB' is not a number"),
        ("time,a\n2023-10-29 02:59:59 CEST,1\n2023-10-29 02:00:00 CET,1\n", "line 2: .*CEST"),
        ("time,a\n,kbit/s\n0,9\n1,7\n", "line 2 has no numbers; put any units in the headings"),
        ("time;a\n0;1,234\n1;7\n", "line 2, a: '1,234' may be a fraction"),
        ("time,road\n0,dry\n1,wet\n", "no column of rates"),
        ("time,a\n0,1\n", "fewer than two rows"),
    ],
)
def test_a_doubtful_log_is_refused_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_links(saved(text))


def test_the_public_drives_give_the_published_means(shared_data):
    logs = [read_links(path) for path in (shared_data / "links").glob("*.csv")]
    rates_mbps = np.concatenate([log.rates_mbps for log in logs])
    assert {(log.names[0], log.step_s, log.notes) for log in logs} == {("starlink", 1, ())}
    assert rates_mbps.shape == (9_884, 4)
    assert rates_mbps[:, 0].mean() == pytest.approx(128.8, abs=0.05)
    assert rates_mbps.max(axis=1).mean() == pytest.approx(203.9, abs=0.05)


@pytest.mark.parametrize(
    "header", ["time_s,x_m,y_m,height (yd)", "time (weeks),x_m,y_m,height (AGL)"]
)
def test_a_unit_that_is_not_known_is_refused(tmp_path, header):
    path = tmp_path / "track.csv"
    path.write_text(f"{header}\n0,0,0,5\n1,9,9,5\n")
    columns = {"time_column": header.split(",")[0], "height_column": header.split(",")[3]}
    with pytest.raises(desim.InputError, match=r"yd|weeks"):
        desim.read_track(path, **columns)
