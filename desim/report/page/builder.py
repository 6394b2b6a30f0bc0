"""Puts the page together, within a budget of bytes."""

import shlex
from collections.abc import Hashable
from itertools import product
from pathlib import Path
from typing import Any

from markupsafe import Markup

from desim.experiments.results import ResultTables
from desim.report.charts import latency_distribution, learning_curves, user_distributions
from desim.report.page.packing import Payloads, pack_chart
from desim.report.page.replay import pack_area, pack_replay
from desim.report.page.sites import Sites
from desim.report.page.templates import templates
from desim.report.pictures import Picture, file_name, swept_metrics
from desim.report.plan_paths import file_stem, plan_folder
from desim.report.scene.area import STAGES, Area
from desim.report.scene.scene import Scene
from desim.report.summary import ranking_table, verdict
from desim.report.words import Case, case_name, label, start_of_day_s

MOST_CASES = 40
MOST_REPLAYS = 48
MOST_PLANS = 800  # files
SWEEP_BYTES = 800_000
CASES_BYTES = 2_500_000
PAGE_BYTES = 5_500_000  # the script and one last replay come on top
_FIXED_RULES = {
    "default",
    "random",
    "nearest",
    "strongest",
    "a3",
    "load_aware",
    "patrol",
}  # these learn nothing

Part = dict[str, Any]  # what the template is told of one case or replay


class Page:
    """Adds cases, and then replays, until the page reaches its size. Sweep figures have a share."""

    def __init__(self, results: ResultTables) -> None:
        self._results = results
        self._payloads = Payloads()
        self._html_bytes = SWEEP_BYTES if results.manifest["varied"] else 0
        self._context = {
            "results": results,
            "manifest": results.manifest,
            "start_s": start_of_day_s(results.manifest["settings"]),
            # A day in a real place gets a briefing, unless it is there to compare policies.
            "is_briefing": results.has("base") and len(results.policies) == 1,
        }
        self._macros = templates.get_template("parts.html").make_module(self._context)

        self._cases: list[Part] = []
        limit = self._bytes + CASES_BYTES
        for case in results.cases[:MOST_CASES]:
            if self._bytes <= limit:
                self._cases.append(self._case_part(case))

        self._replays: list[Part] = []
        for run, number, policy in self._replays_by_priority()[:MOST_REPLAYS]:
            if not self._replays or self._bytes <= PAGE_BYTES:
                self._replays.append(self._replay_part(number, policy, run))

    def write(self, folder: Path) -> None:
        """Write `report.html`, with the figures that the folder holds by now."""
        page = templates.get_template("report.html").render(
            self._context,
            stages=STAGES,
            plans=self._plans(self._results.folder or folder),
            cases=self._cases,
            replays=self._replays,
            figures=sorted(path.stem for path in folder.glob("figures/*.png")),
            sweeps=self._sweeps(folder),
            payloads=self._payloads.packed,
        )
        (folder / "report.html").write_text(page + "\n", "utf-8", newline="")

    @property
    def _bytes(self) -> int:
        return self._payloads.size + self._html_bytes

    def _html(self, macro: str, *arguments: object) -> Markup:
        html: Markup = getattr(self._macros, macro)(*arguments)
        self._html_bytes += len(html.encode())
        return html

    def _sweeps(self, folder: Path) -> list[Markup]:
        limit = self._bytes + SWEEP_BYTES
        parts = []
        for metric in swept_metrics(self._results):
            path = folder / "figures" / f"{file_name('sweep', metric)}.png"
            if path.exists():
                parts.append(self._html("sweep", Picture(path, label(metric)), self._bytes < limit))
        return parts

    def _plans(self, folder: Path) -> int:
        """The payload of the plans that are text, which a browser would show and not save."""
        paths = sorted(folder.glob("plans/*/*-sortie*"))[:MOST_PLANS]
        texts = {
            path.relative_to(folder).as_posix(): path.read_bytes().decode(errors="replace")
            for path in paths
            if path.suffix != ".kmz"
        }
        return self._payloads.add(texts)

    def _pack(self, **contents: object) -> dict[str, int]:
        return {name: self._payloads.add(content) for name, content in contents.items()}

    def _case_part(self, case: Case) -> Part:
        results = self._results
        answer = verdict(results, case)
        area = Area(results, case)
        curves = [] if self._context["is_briefing"] else _curves(results, case)
        latency = list(map(pack_chart, latency_distribution(results, case).values()))
        spreads = list(map(pack_chart, user_distributions(results, case).values()))
        part: Part = {
            "name": case_name(case),
            "verdict": answer,
            "best": results.policies.index(answer.best),
            "payloads": self._pack(
                curves=curves,
                latency=latency,
                spreads=spreads,
                area=pack_area(area),
            ),
            "ranking": self._html("ranking", ranking_table(results, case)),
            "has_spread": bool(spreads),
            "has_curves": bool(curves),
            "area": area,
            "varied": case,
            "command": _command(results.manifest["command"], case),
        }
        if results.has("service"):
            sites = Sites(results, case, area)
            part["payloads"] |= self._pack(sites=sites.pack())
            part["sites"] = sites
            part["planning"] = [self._html("planning", sites, name) for name in results.policies]
        if results.has("passes"):
            part["passes"] = self._html("passes", _pass_rows(results, case))
        return part

    def _replays_by_priority(self) -> list[tuple[int, int, int]]:
        """Run, case and policy. The first case's policies come first, then each case's best."""

        def priority(key: tuple[int, int, int]) -> tuple[int, bool, bool]:
            run, case, policy = key
            return run, case > 0, policy != self._cases[case]["best"]

        runs = self._results.manifest["traced"][:MOST_REPLAYS]
        policies = range(len(self._results.policies))
        return sorted(product(runs, range(len(self._cases)), policies), key=priority)

    def _replay_part(self, case: int, policy: int, run: int) -> Part:
        results = self._results
        scene = Scene(results, results.cases[case], results.policies[policy], run)
        payloads = self._pack(**pack_replay(scene))
        part: Part = {"case": case, "policy": policy, "run": run, "payloads": payloads}
        if results.has("sorties"):
            folder = plan_folder(results, scene.trace.policy, run, scene.case)
            part["sorties"] = self._html("sorties", _sortie_rows(scene, folder), folder)
        return part


def _curves(results: ResultTables, case: Case) -> list[object]:
    """The curves that the study gives meaning to, with the headline's first."""
    charts = learning_curves(results, case)
    learners = set(results.policies) - _FIXED_RULES - set(results.manifest["yardsticks"])
    if not (learners and "regret" in (results.headline, *results.key_metrics)):
        charts.pop("regret", None)
    if "throughput_mbps" in charts:
        charts.pop("throughput_bps_hz", None)
    metrics = sorted(charts, key=lambda metric: metric != results.headline)
    return [pack_chart(charts[metric], results.lower_is_better(metric)) for metric in metrics]


def _command(command: str, case: Case) -> str:
    """The command that runs one case of an experiment alone."""
    words = shlex.split(command)
    for at in [at for at, word in enumerate(words) if word == "--vary"]:
        name = words[at + 1].partition("=")[0]
        words[at : at + 2] = "--set", f"{name}={case[name]}"
    return shlex.join(words)


def _sortie_rows(scene: Scene, folder: str) -> list[dict[Hashable, Any]]:
    """The run's sorties, each with the paths of its plan `files`."""
    rows = scene.trace.table("sorties").to_dict("records")
    for row in rows:
        stem = f"{folder}/{file_stem(row['node'], row['sortie'])}"
        starts = f"{stem}.", f"{stem}-"
        row["files"] = [
            path for path in scene.results.manifest["exports"] if path.startswith(starts)
        ]
    return rows


def _pass_rows(results: ResultTables, case: Case) -> list[dict[Hashable, Any]]:
    """The satellites' passes, each with whether the run's start or end cuts it off."""
    passes = results.table("passes", **case)
    if "cut_off" in passes:
        is_cut = passes["cut_off"].isin(["end", "both"])
    else:  # in format 1, such a pass "sets" last of all, and at the run's round end
        is_last = passes["set_s"] == passes["set_s"].max()
        is_cut = is_last & (passes["set_s"] == passes["set_s"].round(3))
    return passes.assign(cut_at_start=passes["rise_s"] <= 0, cut_at_end=is_cut).to_dict("records")
