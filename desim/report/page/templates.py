"""The templates in `html/`, which escape every value, and a result's view in Jupyter."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from desim.core.names import setting_text
from desim.experiments.results import ResultTables
from desim.report import words
from desim.report.style import policy_look
from desim.report.summary import ranking_table, verdict
from desim.report.words import case_name

HTML_FOLDER = Path(__file__).with_name("html")

templates = Environment(
    loader=FileSystemLoader(HTML_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals |= {
    "asset": lambda name: Markup((HTML_FOLDER.parent / name).read_text("utf-8")),
    "policy_look": policy_look,
    "plus_minus": words.plus_minus,
}
templates.tests["starting"] = str.startswith
templates.filters |= {
    "clock": words.clock,
    "duration": words.duration,
    "without_settings": words.without_settings,
    "counted": words.counted,
    "label": words.label,
    "number": words.number,
    "setting_text": setting_text,
}


_MOST_CASES = 12


def notebook_html(results: ResultTables) -> str:
    """The answer and the table of policies in each case, as HTML without style or script."""
    cases = [
        (case_name(case), verdict(results, case), ranking_table(results, case))
        for case in results.cases[:_MOST_CASES]
    ]
    return templates.get_template("notebook.html").render(
        results=results, manifest=results.manifest, cases=cases
    )
