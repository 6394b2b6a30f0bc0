"""A map of the loss from 50 masts over 250,000 cells, beside pycraf and SPLAT! on the same ground.

Run it as `python -m benchmarks.coverage N44W072.hgt [PYTHON_WITH_PYCRAF] [PICTURE]`, with any SRTM
tile of 3 arc seconds. SPLAT! is timed if it is on the PATH. The targets are 20 s, 1 GB, half of the
quicker peer's time, and 95 % of the cells within 3 dB of their own profile's loss.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import desim
from desim.coverage.terrain import PHONE_M, terrain_loss_db

MASTS = 50
PEERS_MASTS = 2  # their time is scaled up from so many
SIDE = 500  # cells of 3 arc seconds
MAST_M = 30
CARRIER_GHZ = 0.8
SPLAT_RADIUS_KM = 22  # that holds 250,000 such cells at 44° north

PYCRAF = f"""
import sys, time, numpy as np, pycraf
from astropy import units as u
from pycraf import pathprof
pathprof.SrtmConf.set(srtm_dir=".", download="never")
lat, lon = map(float, sys.argv[1:])
start_s = time.process_time()
side = ({SIDE} - 1) * 3 * u.arcsec
ground = pathprof.height_map_data(lon * u.deg, lat * u.deg, side, side, do_cos_delta=False)
air = 288 * u.K, 1013 * u.hPa
heights = {MAST_M} * u.m, {PHONE_M} * u.m
loss = pathprof.atten_map_fast({CARRIER_GHZ} * u.GHz, *air, *heights, 50 * u.percent, ground)
print(time.process_time() - start_s)
lons, lats = np.meshgrid(ground["xcoords"], ground["ycoords"])
np.save("map.npy", [lats, lons, loss["L_bd"].value - loss["L_b0p"].value])
"""


class Ground:
    """desim's view of the middle of a tile."""

    def __init__(self, tile, centre):
        self.land = desim.LocalMap(*centre)
        elevation = desim.read_elevation(tile, self.land, (-35e3, -48e3, 35e3, 48e3))
        self.airspace = desim.Airspace(elevation)

    def above(self, lat, lon, height_m):
        x_m, y_m = self.land.to_xy(np.ravel(lat), np.ravel(lon))
        return np.array([x_m, y_m, self.airspace.ground_m(x_m, y_m) + height_m])

    def loss_db(self, mast, phones, sweep=True):
        return terrain_loss_db(self.airspace, self.above(*mast, MAST_M), phones, CARRIER_GHZ, sweep)


def desim_s(tile, centre, masts):
    """The time of the whole map, from reading the tile on. No cell is skipped as out of reach."""
    start_s = time.process_time()
    ground = Ground(tile, centre)
    offsets = (np.mgrid[:SIDE, :SIDE] - SIDE / 2) / 1200
    phones = ground.above(centre[0] + offsets[0], centre[1] + offsets[1], PHONE_M)
    model = desim.MacroCell(1, CARRIER_GHZ, 1, MAST_M)
    least_db = np.inf
    for mast in masts:
        open_db = model.loss_db(np.hypot(*(phones - ground.above(*mast, 0))[:2]))
        least_db = np.minimum(least_db, open_db + ground.loss_db(mast, phones))
    seconds = time.process_time() - start_s

    some = phones[:, :: SIDE**2 // 1999]
    errors_db = np.array([ground.loss_db(m, some) - ground.loss_db(m, some, False) for m in masts])
    shares = (abs(errors_db) <= 3).mean(axis=1)
    print(f"within 3 dB of their own profile: {shares.mean():.1%}; worst mast {shares.min():.1%}")
    return seconds


def splat_s(folder, lat, lon):
    """One mast's map of path loss, by SPLAT!'s default model."""
    (folder / "mast.qth").write_text(f"mast\n{lat}\n{-lon % 360}\n{MAST_M} meters\n")
    (folder / "mast.lrp").write_text(f"15\n0.005\n301\n{CARRIER_GHZ * 1000}\n5\n1\n0.5\n0.5\n")
    command = f"splat -t mast.qth -metric -L {PHONE_M} -R {SPLAT_RADIUS_KM} -o map.ppm -N"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def pycraf_s(folder, python, lat, lon):
    """The same by ITU-R P.452, without the time of its imports. It leaves `map.npy`."""
    command = python, "-W", "ignore", "-c", PYCRAF, str(lat), str(lon)
    printed = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    return float(printed.split()[-1])


def compare(ground, mast, theirs, picture):
    """Set desim's loss over the ground beside pycraf's diffraction loss, cell by cell."""
    lat, lon, their_db = theirs
    our_db = ground.loss_db(mast, ground.above(lat, lon, PHONE_M)).reshape(lat.shape)
    more_db = our_db - their_db
    print(
        f"desim less pycraf: median {np.nanmedian(more_db):+.1f} dB, "
        f"{(abs(more_db) <= 3).mean():.0%} of the cells within 3 dB, "
        f"{(abs(more_db) <= 6).mean():.0%} within 6 dB"
    )
    if picture:
        from matplotlib import pyplot

        figure, axes = pyplot.subplots(1, 2, figsize=(7, 4), sharey=True, layout="constrained")
        for ax, title, loss_db in zip(axes, ("desim", "pycraf"), (our_db, their_db), strict=True):
            mesh = ax.pcolormesh(lon, lat, loss_db, vmin=0, vmax=60, cmap="viridis_r")
            ax.plot(*mast[::-1], "r^")
            ax.set(title=title, xlabel="Longitude", aspect=1 / np.cos(np.radians(mast[0])))
        axes[0].set_ylabel("Latitude")
        figure.colorbar(mesh, ax=axes, label="Loss over the ground (dB)")
        figure.savefig(picture, dpi=90)


def main(tile, python=None, picture=None):
    """Print each tool's CPU seconds for all the masts."""
    tile = Path(tile)
    signs = np.array([1 if tile.name[0] == "N" else -1, 1 if tile.name[3] == "E" else -1])
    centre = signs * [int(tile.name[1:3]), int(tile.name[4:7])] + 0.5
    masts = centre + np.random.default_rng(0).uniform(-0.2, 0.2, (MASTS, 2))
    ours_s = desim_s(tile, centre, masts)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"desim: {ours_s:.1f} s, {megabytes:.0f} MB")

    def report(peer, seconds):
        total_s = MASTS * np.mean(seconds)
        print(f"{peer}: {total_s:.0f} s, {total_s / ours_s:.1f} times as long")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(tile, folder)
        if shutil.which("splat"):
            subprocess.run(["srtm2sdf", tile.name], cwd=folder, check=True, capture_output=True)
            report("SPLAT!", [splat_s(folder, *mast) for mast in masts[:PEERS_MASTS]])
        if python:
            ground = Ground(tile, centre)
            seconds = []
            for mast in masts[:PEERS_MASTS]:
                seconds.append(pycraf_s(folder, python, *mast))
                compare(ground, mast, np.load(folder / "map.npy"), picture)
            report("pycraf", seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
