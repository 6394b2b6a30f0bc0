import numpy as np
import pytest

from desim import InputError, LocalMap, read_track, read_tracks

TWO = "id,time,x,y\nbo,30,1000,0\nal,10,0,0\nal,20,10,0\nbo,40,1000,10\n"


def gpx(*tracks):
    """Each track is a name, and the second and the latitude of each fix."""
    point = '<trkpt lat="{1}" lon="-71.7"><time>2024-01-01T00:00:{0:02}Z</time></trkpt>'
    parts = [
        f"<trk><name>{name}</name><trkseg>{''.join(point.format(*fix) for fix in fixes)}"
        "</trkseg></trk>"
        for name, *fixes in tracks
    ]
    return f'<gpx version="1.1">{"".join(parts)}</gpx>'


def test_a_track_in_metres(saved):
    track = read_track(saved("t;x (m);y (m);z (m)\n5;;;\n10;0;1,5;2\n20;-30;40;2\n"))
    assert track.times_s.tolist() == [0, 10]
    assert track.positions_m.tolist() == [[0, 1.5, 2], [-30, 40, 2]]
    assert "line 2" in track.notes[0]


def test_a_track_in_degrees_is_the_same_from_a_table_and_from_gpx(saved):
    pytest.importorskip("pyogrio")
    land = LocalMap(44.3, -71.7)
    lat, lon = land.to_lat_lon(np.array([100.0, 100]), np.array([0.0, 500]))
    points = list(zip(["2024-01-01T00:00:00Z", "2024-01-01T00:01:00Z"], lat, lon, strict=True))
    text = "time,lat,lon,ele\n" + "".join(f"{at},{y},{x},300\n" for at, y, x in points)
    gpx = "".join(
        f'<trkpt lat="{y}" lon="{x}"><ele>300</ele><time>{at}</time></trkpt>' for at, y, x in points
    )
    gpx = f'<gpx version="1.1"><trk><trkseg>{gpx}</trkseg></trk></gpx>'
    for path in saved(text), saved(gpx, "walk.gpx"):
        track = read_track(path, land)
        assert track.times_s.tolist() == [0, 60]
        np.testing.assert_allclose(track.positions_m, [[100, 0, 0], [100, 500, 0]], atol=1e-3)
        assert "height_column=ele" in track.notes[0]
        own = read_track(path, height_column="ele")
        np.testing.assert_allclose(own.positions_m, [[0, 0, 300], [0, 500, 300]], atol=0.01)


def test_degrees_headed_x_and_y_are_not_taken_for_metres(saved):
    path = saved("time,position_x,position_y\n0,-71.7,44.3\n1,-71.7,44.301\n")
    with pytest.raises(InputError, match="lat_column=position_y"):
        read_track(path)
    track = read_track(path, lat_column="position_y", lon_column="position_x")
    assert track.positions_m[1, 1] == pytest.approx(111.1, abs=0.1)


@pytest.mark.parametrize(
    "text",
    [
        TWO,
        TWO.replace("id,", "Node ID,"),
        "id,node,time,x,y\n1,bo,30,1000,0\n2,al,10,0,0\n3,al,20,10,0\n4,bo,40,1000,10\n",
        "name;t (min);x (km);y (ft)\nbo;0,5;1;0\nal;0,16666667;0;0\n"
        "al;0,33333333;0,01;0\nbo;0,66666667;1;10 m\n",
        "100 140 500 1500 -5 5 0 0\n# moved\n130 bo 1500 -5\n110 al 500 -5 7\n\n"
        "120\tal\t510\t-5\n140 bo 1.5e3 5\n",
    ],
)
def test_every_form_gives_the_same_walkers_on_the_files_own_clock(saved, text):
    tracks = read_tracks(saved(text))
    assert list(tracks) == ["bo", "al"]
    assert [log.times_s.tolist() for log in tracks.values()] == [[30, 40], [10, 20]]
    np.testing.assert_allclose(tracks["bo"].positions_m, [[1000, 0, 0], [1000, 10, 0]])
    np.testing.assert_allclose(tracks["al"].positions_m, [[0, 0, 0], [10, 0, 0]])
    assert tracks["al"].notes == ()


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_and_either_decimal_mark_give_the_same_walks(saved, seed):
    rng = np.random.default_rng(seed)
    walks = rng.uniform(-2000, 2000, (5, 20, 3)).round(2)  # of times, x and y
    walks[..., 0].sort()
    lines = [f"w{n};{t};{x};{y}" for n, walk in enumerate(walks) for t, x, y in walk]
    text = "\n".join(["node;t;x;y", *rng.permutation(lines)])
    for written in text, text.replace(".", ","):
        tracks = read_tracks(saved(written))
        for number, walk in enumerate(walks):
            log = tracks[f"w{number}"]
            np.testing.assert_allclose(np.c_[log.times_s, log.positions_m[:, :2]], walk)


def test_one_of_several_tracks_must_be_picked(saved):
    with pytest.raises(InputError, match="2 tracks; set track to one of: bo, al"):
        read_track(saved(TWO))
    with pytest.raises(InputError, match="no track named 'all'; did you mean 'al'"):
        read_track(saved(TWO), track="all")
    track = read_track(saved(TWO), track="al")
    assert (track.times_s.tolist(), track.origin_s) == ([0, 10], 10)
    assert track.positions_m[:, 0].tolist() == [0, 10]


def test_row_numbers_are_no_names_but_nodes_at_rest_are(saved):
    assert len(read_track(saved("id,name,t,x,y\n1,,0,0,0\n2,,5,9,0\n")).times_s) == 2
    assert list(read_tracks(saved("id,t,x,y\n1,0,0,0\n2,0,9,0\n"))) == ["1", "2"]


def test_the_tracks_of_gpx_share_one_clock_and_one_map(saved):
    pytest.importorskip("pyogrio")
    text = gpx(("bo", (5, 44.301), (9, 44.302)), ("", (2, 44.3), (2, 44.31), (3, 44.3)))
    path = saved(text, "walks.gpx")
    bo, other = read_tracks(path).values()
    assert (bo.times_s.tolist(), other.times_s.tolist()) == ([3, 7], [0, 1])
    assert bo.origin_s == 1_704_067_202
    np.testing.assert_allclose(bo.positions_m[:, 1], [111.1, 222.2], atol=0.1)
    assert not other.positions_m.any()
    assert other.notes == ("skipped 1 row (feature 4) whose time is a repeat",)
    with pytest.raises(InputError, match="one of: bo, track 2"):
        read_track(path)
    assert read_track(path, track="bo").positions_m[0].tolist() == [0, 0, 0]


def test_of_two_fixes_in_one_second_the_first_is_kept(saved):
    track = read_track(saved("t,x,y\n0,0,0\n0,2,0\n1,4,0\n"))
    assert track.positions_m[:, 0].tolist() == [0, 4]
    assert "line 3" in track.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,t,x,y\na,0,0,0\nb,0,60,0\na,1,1,0\n", "line 2 and line 3 .* set name_column"),
        ("t,x,y\n0,1,024,0\n1,1,025,0\n", "line 2: 4 cells under a header of 3"),
        ("t,x,y\n0,0,0\n0,2,0\n60,4,0\n", "dropped the seconds"),
        (TWO.replace("al,20", ",20"), "line 4, id: '' is no name"),
        ("id,time,x,y\na,08:00:00,0,0\na,22:00:00,9,0\nb,08:00:00,0,0\n", "add the date"),
        ("0 9 0 9 0 9\n0 a 1 1\n1 a one 1\n", "line 3, x_m: 'one' is not a number"),
    ],
)
def test_a_doubtful_track_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_tracks(saved(text))
