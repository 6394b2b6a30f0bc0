import math

import pytest

from desim import InputError, read_messages, read_tracks

NODES = ["camp", "w7", "hospital"]
PLAIN = "time,source,destination,size_bytes\n60,w7,camp,1000\n30,camp,hospital,1048576\n"
EVENTS = "# two messages\n30 C M1 0 p2 1MiB\n\n60.0\tC\tM2\tw7\tp0\t1k\t0\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        EVENTS,
        "Created (min);From;To;Size (kB)\n1;w7;camp;1\n0,5;camp;hospital;1 MiB\n",
        "created_s,src,dst,mbit,note\n60,w7,camp,0.008,\n30,camp,hospital,8.388608,x\n",
        "t,sender,receiver,size\n60, w7 ,camp,8 kbit\n30,camp,hospital,1024KiB\n",
    ],
)
def test_every_form_gives_the_same_messages(saved, text):
    log = read_messages(saved(text), NODES)
    assert log.times_s.tolist() == [30, 60]
    assert (log.sources, log.destinations) == (["camp", "w7"], [("hospital",), ("camp",)])
    assert log.mbit == pytest.approx([8.388608, 0.008])
    assert (log.within_s.tolist(), log.priority.tolist()) == ([math.inf] * 2, [0, 0])


def test_a_host_of_the_one_is_a_place_in_the_list_and_no_name(saved):
    log = read_messages(saved("0 C M1 1 0 100\n"), ["1", "2"])
    assert (log.sources, log.destinations) == (["2"], [("1",)])


def test_lives_priorities_several_destinations_and_blanks(saved):
    text = "t,from,to,ttl_min,priority,deadline\n9,w7,camp | hospital,2,3,\n0,camp,w7,,,\n"
    log = read_messages(saved(text), NODES, mbit=4, within_s=600)
    assert log.destinations == [("w7",), ("camp", "hospital")]
    assert (log.within_s.tolist(), log.priority.tolist()) == ([600, 120], [0, 3])
    assert log.mbit.tolist() == [4, 4]
    assert log.notes[0].endswith("not read: deadline")


def test_dates_go_on_the_clock_of_the_tracks(saved):
    track = read_tracks(saved("time,x,y\n2024-01-01T00:00:00Z,0,0\n", "camp.csv"))["camp"]
    path = saved("time,from,to,mbit\n2024-01-01 09:05:00+09:00,camp,w7,1\n")
    assert read_messages(path, NODES, origin_s=track.origin_s).times_s.tolist() == [300]
    days = saved("time,from,to,mbit\n45292.25,camp,w7,1\n45292.25125,camp,w7,1\n", "sheet.csv")
    assert read_messages(days, NODES, origin_s=track.origin_s).times_s.tolist() == [21_600, 21_708]
    assert read_messages(path, NODES).times_s.tolist() == [0]
    assert read_messages(saved(PLAIN, "a.csv"), NODES, origin_s=track.origin_s).times_s[0] == 30
    for origin_s in 0, track.origin_s + 301:
        with pytest.raises(InputError, match=r"line 2, time: .* not in the run"):
            read_messages(path, NODES, origin_s=origin_s)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("hospital", "w7|hosptal"), "line 3, destination: .* mean 'hospital'"),
        (PLAIN.replace("w7", "w7|camp"), "line 2, source: no node named"),
        (PLAIN.replace("size_bytes", "size"), "line 2, size: '1000' has no unit"),
        (PLAIN.replace("size_bytes", "size_kb"), "'kb' may be bits or bytes"),
        (PLAIN.replace("size_bytes", "size (pages)"), "may hold the sizes"),
        (PLAIN.replace("size_bytes", "colour"), "line 2: no size; .* message_mbit"),
        (PLAIN.replace("1000", "0"), "line 2, size_bytes: '0' must be above 0"),
        (PLAIN.replace("30,", ","), "line 3, time: '' is no time"),
        ("t,from,to,mbit\n22:00:00,camp,w7,1\n08:00:00,w7,camp,1\n", "add the date"),
        ("t,from,to,mbit,ttl\n0,camp,w7,1,300\n", "line 2, ttl: '300' has no unit"),
        (EVENTS + "70 CONN 0 1 up\n", "line 5: CONN lines cannot be obeyed"),
        (EVENTS + "70 C M3 0 1 100 50\n", "line 5: desim sends no replies"),
        (EVENTS + "70 C M3 0 1\n", "line 5: not an event"),
        (EVENTS + "70 C M3 0 p3 100\n", "line 5: host p3 must be a number from 0 to 2"),
    ],
)
def test_a_doubtful_list_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_messages(saved(text), NODES)


def test_the_shared_walkers_and_messages(shared_data):
    tracks = read_tracks(shared_data / "messages/walkers.csv")
    log = read_messages(shared_data / "messages/messages.csv", list(tracks), mbit=0.0008)
    assert list(tracks) == [f"w{number}" for number in range(40)]
    assert tracks["w39"].times_s[-1] == 14_460
    assert log.times_s.tolist() == list(range(30, 14_400, 30))
    assert (log.sources[0], log.destinations[0]) == ("w13", ("w20",))
