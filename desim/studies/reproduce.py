"""`desim reproduce`: both papers' figures and tables from our runs, and their claims judged."""

from pathlib import Path

import pandas as pd

from desim.experiments.csv_files import write_csv
from desim.experiments.statistics import estimate
from desim.experiments.workers import Jobs
from desim.report.figures.drawing import paper_style, save_figure
from desim.studies import mission_paper, selection_paper, verdicts
from desim.studies.figures import figures
from desim.studies.trials import command, simulate, study_folder, write_page

SELECTION_RUNS = 400
MISSION_RUNS = 60
Findings = dict[str, dict[str, list[verdicts.Finding]]]  # by paper and reading


def reproduce(out: str | Path, runs: int | None = None, seed: int = 0, jobs: Jobs = "auto") -> str:
    """Write `report.html`, `claims.csv`, `tables.md` and `figures/`; return the verdicts."""
    files = ["report.html", "claims.csv", "tables.md"]
    with study_folder(out, "reproduce", files, runs, seed) as folder:
        selection = selection_paper.SelectionPaper(runs or SELECTION_RUNS, seed)
        mission = mission_paper.MissionPaper(runs or MISSION_RUNS)
        trials = [*selection.trials(), *mission.trials()]
        records = simulate(trials, seed, jobs, folder.checkpoints)
        selection.records = records
        mission.records = records
        findings = {"Node selection": selection.findings(), "Survivor mission": mission.findings()}
        write_csv(pd.DataFrame(_rows(findings)), folder.staging / "claims.csv")
        with paper_style():
            pictures = {
                name: save_figure(figure, folder.staging, name, caption)
                for name, caption, figure in figures(selection, mission)
            }
        for page in "tables.md", "report.html":
            write_page(
                folder.staging / page,
                selection=selection,
                mission=mission,
                findings=findings,
                pictures=pictures,
                command=command("reproduce", runs, seed),
                first=selection_paper,
                second=mission_paper,
                rule=verdicts,
                estimate=estimate,
            )
    return _in_brief(findings)


def _rows(findings: Findings) -> list[dict[str, object]]:
    return [
        {
            "paper": paper,
            "reading": reading,
            "source": finding.source,
            "claim": finding.claim,
            "unit": finding.unit,
            "claimed": finding.paper,
            **finding.ours._asdict(),
            "verdict": finding.verdict,
            "borderline": finding.is_borderline,
            "note": finding.note,
        }
        for paper, readings in findings.items()
        for reading, found in readings.items()
        for finding in found
    ]


def _in_brief(findings: Findings) -> str:
    lines = []
    for paper, readings in findings.items():
        found = readings["defaults"]
        lines.append(f"{paper}, {len(found)} claims ({verdicts.tally(found)}). The abstract's:")
        for finding in found:
            if finding.source.startswith("Abstract"):
                ours = f"{'slope' if finding.unit == 'slope' else 'ours'} {finding.short_text}"
                theirs = "" if finding.paper is None else f", paper {finding.paper_text}"
                lines.append(f"  {finding.claim}: {finding.verdict} ({ours}{theirs})")
    return "\n".join([*lines, "The report shows how each verdict depends on our rulings."])
