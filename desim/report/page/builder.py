"""Puts the page together, within a budget of bytes."""

from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from desim.experiments.results import ResultTables
from desim.report.answers import Verdict, standings, verdict
from desim.report.page.curves import pack_curves, pack_spreads
from desim.report.page.listings import pass_rows, sortie_rows
from desim.report.page.packing import Parcels
from desim.report.page.replay import pack_area, pack_replay
from desim.report.page.sites import Sites
from desim.report.page.templates import templates, write_page
from desim.report.pictures import Picture, file_name, swept_metrics
from desim.report.plan_paths import plan_folder
from desim.report.scene.area import Area
from desim.report.scene.scene import Scene
from desim.report.words import Case, case_name, label

MOST_CASES = 40
MOST_REPLAYS = 48
SWEEP_BYTES = 800_000
CASES_BYTES = 900_000
PAGE_BYTES = 2_400_000  # the script and one last replay come on top


@dataclass
class _CaseParts:
    name: str
    verdict: Verdict
    best: int  # among the policies
    parcels: dict[str, int]
    standings: Markup
    planning: list[Markup] = field(default_factory=list)  # by policy
    passes: Markup | None = None
    has_spread: bool = False


class _Replay(NamedTuple):
    case: int
    policy: int
    run: int
    parcels: dict[str, int]
    sorties: Markup | None


class Page:
    """Room is kept for sweep figures. Cases and then replays go in for as long as there is more."""

    def __init__(self, results: ResultTables) -> None:
        self._results = results
        self._parcels = Parcels()
        self._html_bytes = SWEEP_BYTES if results.manifest["varied"] else 0
        self._macros = templates.get_template("parts.html").make_module({"results": results})

        self._cases: list[_CaseParts] = []
        limit = self._bytes + CASES_BYTES
        for case in results.cases[:MOST_CASES]:
            if self._bytes <= limit:
                self._cases.append(self._case_parts(case))

        self._replays: list[_Replay] = []
        for run, number, policy in self._replays_by_urgency()[:MOST_REPLAYS]:
            if not self._replays or self._bytes <= PAGE_BYTES:
                self._replays.append(self._replay(number, policy, run))

    def write(self, folder: Path) -> None:
        """Write `report.html`, with the figures that the folder holds by now."""
        results = self._results
        traces = len(results.cases) * len(results.policies) * len(results.manifest["traced"])
        figures = sorted(path.stem for path in folder.glob("figures/*.png"))
        data = {
            "parcels": self._parcels.packed,
            "policies": results.policies,
            "cases": [{"best": case.best, "parcels": case.parcels} for case in self._cases],
            "replays": [replay._replace(sorties=None)._asdict() for replay in self._replays],
        }
        write_page(
            folder / "report.html",
            "report.html",
            results=results,
            manifest=results.manifest,
            cases=self._cases,
            cases_left_out=len(results.cases) - len(self._cases),
            replays=self._replays,
            replays_left_out=traces - len(self._replays),
            figures=[name for name in figures if not name.startswith("sweep_")],
            sweeps=self._sweeps(folder),
            data=data,
        )

    @property
    def _bytes(self) -> int:
        return self._parcels.size + self._html_bytes

    def _part(self, macro: str, *arguments: object) -> Markup:
        html: Markup = getattr(self._macros, macro)(*arguments)
        self._html_bytes += len(html.encode())
        return html

    def _sweeps(self, folder: Path) -> list[Markup]:
        limit = self._bytes + SWEEP_BYTES
        parts = []
        for metric in swept_metrics(self._results):
            path = folder / "figures" / f"{file_name('sweep', metric)}.png"
            if path.exists():
                parts.append(self._part("sweep", Picture(path, label(metric)), self._bytes < limit))
        return parts

    def _case_parts(self, case: Case) -> _CaseParts:
        results = self._results
        answer = verdict(results, case)
        area = Area(results, case)
        spreads = pack_spreads(results, case)
        data = {"curves": pack_curves(results, case), "spreads": spreads, "area": pack_area(area)}
        parts = _CaseParts(
            name=case_name(case),
            verdict=answer,
            best=results.policies.index(answer.best),
            parcels={name: self._parcels.add(content) for name, content in data.items()},
            standings=self._part("standings", standings(results, case)),
            has_spread=bool(spreads),
        )
        if results.has("service"):
            sites = Sites(results, case, area)
            parts.parcels["sites"] = self._parcels.add(sites.pack())
            parts.planning = [self._part("planning", sites.planning(p)) for p in results.policies]
        if results.has("passes"):
            parts.passes = self._part("passes", pass_rows(results, case))
        return parts

    def _replays_by_urgency(self) -> list[tuple[int, int, int]]:
        """Run, case and policy. The first case's policies come first, then each case's best."""

        def urgency(key: tuple[int, int, int]) -> tuple[int, bool, bool]:
            run, case, policy = key
            return run, case > 0, policy != self._cases[case].best

        runs = self._results.manifest["traced"][:MOST_REPLAYS]
        policies = range(len(self._results.policies))
        return sorted(product(runs, range(len(self._cases)), policies), key=urgency)

    def _replay(self, case: int, policy: int, run: int) -> _Replay:
        results = self._results
        scene = Scene(results, results.cases[case], results.policies[policy], run)
        parcels = {name: self._parcels.add(part) for name, part in pack_replay(scene).items()}
        sorties = None
        if results.has("sorties"):
            folder = plan_folder(results, scene.trace.policy, run, scene.case)
            sheet = f"{folder}/pilot.html"
            has_sheet = sheet in results.manifest["exports"]
            sorties = self._part("sorties", sortie_rows(scene, folder), has_sheet and sheet)
        return _Replay(case, policy, run, parcels, sorties)
