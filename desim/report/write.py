"""Writes the figures, the table for LaTeX and the page."""

from functools import partial
from pathlib import Path

from desim.experiments.results import ResultTables
from desim.report.forks import alongside
from desim.report.summary import latex_table


def write_report(results: ResultTables, folder: Path, cores: int = 1) -> None:
    """Write `report.html` and `figures/` into `folder`, the same on any number of cores."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    (folder / "figures" / "summary.tex").write_text(latex_table(results), "utf-8", newline="")
    with alongside(partial(_write_figures, results, folder, cores), cores):
        from desim.report.page.builder import Page

        page = Page(results)
    page.write(folder)


def _write_figures(results: ResultTables, folder: Path, cores: int) -> None:
    # Importing matplotlib takes as long as making the page, so each has a core to itself.
    from desim.report.figures.gallery import write_figures

    write_figures(results, folder, cores)
