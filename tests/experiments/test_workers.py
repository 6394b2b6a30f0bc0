import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import pytest
from distributed import LocalCluster
from helpers import changed, files

import desim
from desim.experiments import experiment
from desim.scenarios import node_selection, survivor_mission

SCRIPT = """
import os
import signal
import time
from pathlib import Path

import desim
from desim.scenarios import node_selection

HERE = Path(__file__).parent


class Flaky(desim.Node):
    channel = desim.PathLoss(power_w=1e5)

    def run(self):
        with (HERE / "started.log").open("a") as log:
            print(os.getpid(), file=log)
        if signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, []):
            (HERE / f"{os.getpid()}.interruptible").touch()
        while self.world.run == 30 and (HERE / "hold").exists():
            (HERE / f"{os.getpid()}.held").touch()
            time.sleep(0.02)
        yield from self.spend("serve", self.rng.exponential(10))
        self.online = False


def build(settings):
    network = node_selection.build(settings)
    network.add(Flaky("flaky"))
    return network


scenario = desim.Scenario(node_selection.Settings, build)

if __name__ == "__main__":
    desim.main(scenario)
"""
OPTIONS = [
    "--set",
    "users=40",  # so that a batch holds 25 runs
    "--vary",
    "slots=20,30",
    "--policy",
    "ucb,dvs",
    "--runs",
    "60",
    "--no-report",
    "--jobs",
    "1",
]


@pytest.fixture
def unbroken(cli):
    """Writes the script, and gives the files of one worker's unbroken run."""
    Path("mine.py").write_text(SCRIPT)
    assert cli(f"run mine.py {' '.join(OPTIONS)} --out unbroken")[0] == 0
    Path("started.log").unlink()
    return files("unbroken")


def start(*options, command=("-m", "desim", "run", "mine.py")):
    arguments = [sys.executable, *command, *OPTIONS, "--out", "out", *options]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    # Tests that a shell has started in the background would hand down a deafness to Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(arguments, **pipes, text=True, start_new_session=True)
    finally:
        signal.signal(signal.SIGINT, before)


def wait_for(pattern):
    for _ in range(3000):
        if found := list(Path().glob(pattern)):
            return found[0]
        time.sleep(0.02)
    raise AssertionError(f"{pattern} never appeared")


def stop_halfway(signal_number, *options):
    Path("hold").touch()
    process = start(*options)
    wait_for("*.held")
    wait_for("out/.desim/checkpoints/*.done")
    os.killpg(process.pid, signal_number)
    _, error = process.communicate(timeout=60)
    Path("hold").unlink()
    Path("started.log").unlink()
    return process.returncode, error


def local_cluster(workers, **options):
    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", **loopback, **options
    )


def runs_started():
    return len(Path("started.log").read_text().split())


@pytest.mark.parametrize("command", [("-m", "desim", "run", "mine.py"), ("mine.py",)])
def test_two_spawned_workers_run_a_users_node_to_the_same_files(unbroken, command):
    process = start("--jobs", "2", command=command)
    assert process.communicate(timeout=60)[1] == ""
    assert files("out") == unbroken
    workers = set(Path("started.log").read_text().split())
    assert str(process.pid) not in workers
    # Else a Ctrl-C while a worker starts up would print that worker's traceback.
    assert not any(Path(f"{worker}.interruptible").exists() for worker in workers)


@pytest.mark.parametrize(("signal_number", "jobs"), [(signal.SIGKILL, "1"), (signal.SIGINT, "2")])
def test_a_sweep_stopped_halfway_goes_on_to_the_same_files(cli, unbroken, signal_number, jobs):
    status, error = stop_halfway(signal_number, "--jobs", jobs)
    if signal_number == signal.SIGINT:
        assert (status, error.count("\n")) == (130, 1), error
    cli(f"run mine.py {' '.join(OPTIONS)} --out out")
    assert files("out") == unbroken
    assert 0 < runs_started() < 120


@pytest.mark.parametrize("change", ["nothing", "script", "setting", "version"])
def test_work_is_reused_only_if_nothing_has_changed(cli, monkeypatch, change):
    command = "run mine.py --set slots=5 --policy ucb --runs 2 --jobs 1 --no-report --out ."
    Path("mine.py").write_text(SCRIPT)
    Path("tracks.csv").write_text("in the way, so that the checkpoints stay")
    assert cli(command)[0] == 2
    Path("tracks.csv").unlink()
    Path("started.log").write_text("")
    if change == "script":
        Path("mine.py").write_text(SCRIPT + "# edited")
    if change == "version":
        monkeypatch.setattr("desim.experiments.inputs.versions", lambda: {"desim": "another"})
    assert cli(command + " --set epsilon=0.2" * (change == "setting"))[0] == 0
    assert (runs_started() == 0) == (change == "nothing")


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_files(unbroken):
    with local_cluster(2) as cluster:
        Path("hold").touch()
        process = start("--scheduler", cluster.scheduler_address)
        os.kill(int(wait_for("*.held").stem), signal.SIGKILL)
        Path("hold").unlink()
        process.communicate(timeout=60)
    assert files("out") == unbroken


def test_a_mistake_on_a_worker_comes_back_as_one_line(tmp_path):
    script = tmp_path / "mine.py"
    script.write_text(SCRIPT.replace("self.online = False", "self.online = 1 / 0"))
    with pytest.raises(desim.ScriptError, match=r"node 'flaky' at t = .*mine\.py, line \d+"):
        desim.run(script, runs=60, jobs=2)


def test_two_scenarios_of_one_script_share_no_work(tmp_path):
    def lasting(recall_s):
        return changed(
            survivor_mission, lambda mission: mission.at(recall_s, mission["uav"].recall)
        )

    (tmp_path / "tracks.csv").write_text("in the way, so that the checkpoints stay")
    options = {"policies": "patrol", "runs": 1, "out": tmp_path, "report": False}
    with pytest.raises(desim.InputError, match=r"tracks\.csv"):
        desim.run(lasting(100), **options)
    (tmp_path / "tracks.csv").unlink()
    assert desim.run(lasting(500), **options).values("visits", "patrol") == 4


def test_a_scheduler_without_workers_is_named_in_one_line(cli, monkeypatch):
    monkeypatch.setattr("desim.experiments.cluster.PATIENCE_S", 1)
    with local_cluster(0) as cluster:
        status, _, error = cli(f"run node_selection --scheduler {cluster.scheduler_address}")
    assert (status, error.count("\n")) == (2, 1)
    assert "has no workers" in error


def test_a_scheduler_that_goes_away_is_named_in_one_line(unbroken):
    with local_cluster(0) as cluster:
        process = start("--scheduler", cluster.scheduler_address)
        while not cluster.scheduler.tasks and process.poll() is None:
            time.sleep(0.02)
    _, error = process.communicate(timeout=60)
    assert (process.returncode, error.count("\n")) == (2, 1), error
    assert "has gone away" in error


def test_joblibs_settings_do_not_matter():
    options = {"vary": {"slots": [3, 4]}, "runs": 2}
    with joblib.parallel_config(backend="multiprocessing"):
        shared = desim.run("node_selection", jobs=2, **options)
    assert shared.runs.equals(desim.run("node_selection", **options).runs)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="there is no other core")
def test_by_default_other_cores_join_work_that_lasts(unbroken):
    Path("hold").touch()
    process = start("--jobs", "auto")
    log = wait_for("started.log")
    while len(set(log.read_text().split())) < 2:
        assert process.poll() is None
        time.sleep(0.02)
    Path("hold").unlink()
    assert process.communicate(timeout=60)[1] == ""
    assert files("out") == unbroken


def test_a_scenario_that_cannot_be_sent_runs_here_unless_workers_were_asked_for(tmp_path):
    with (tmp_path / "log").open("w") as log:
        scenario = changed(survivor_mission, lambda _: (log.write("."), time.sleep(0.03)))
        options = {"vary": {"battery_j": [2000, 3000, 4000]}, "policies": "patrol", "runs": 2}
        assert len(desim.run(scenario, jobs="auto", **options).runs) == 6
        with pytest.raises(desim.InputError, match="cannot be sent to a worker"):
            desim.run(scenario, jobs=2, **options)


def test_a_lone_long_batch_is_halved_by_policy_and_gives_the_same_files(tmp_path, monkeypatch):
    def groups(slots, runs=1):
        settings = {"slots": slots}
        whole = experiment.Experiment(node_selection.scenario, settings, {}, None, runs, 0, [])
        return [len(task.batch.policies) for task in whole.tasks()]

    assert (groups(99_999), groups(100_000), groups(100_000, 1001)) == ([8], [4, 4], [8, 8])
    for steps in 100_000, 10:
        monkeypatch.setattr(experiment, "_LONG_RUN_STEPS", steps)
        desim.run("node_selection", {"slots": 40}, runs=2, out=tmp_path / str(steps), report=False)
    assert files(tmp_path / "10") == files(tmp_path / "100000")
