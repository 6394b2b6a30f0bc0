"""What each command does and prints."""

import ast
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import desim
from desim.core.errors import InputError
from desim.core.names import setting_text
from desim.experiments.catalogue import built_in, locate

if TYPE_CHECKING:
    from desim.experiments.results import ResultTables

_MOST_ROWS = 60


def list_command(options: Namespace) -> None:
    """`desim list`: the scenarios, or one scenario's settings and policies."""
    if options.scenario is None:
        _print_table([(name, _first_line(path)) for name, path in built_in().items()])
        return
    scenario = desim.load_scenario(options.scenario)
    defaults = scenario.settings.parse({})
    world = scenario.build(defaults)
    rows = [("setting", "default", "meaning")]
    for name, field in scenario.settings.model_fields.items():
        meaning = f"{field.description or name} ({scenario.settings.valid_values(name)})"
        rows.append((name, setting_text(getattr(defaults, name)), meaning))
    print(f"{scenario.name}: {scenario.about}\n")
    _print_table(rows)
    print(f"\nruns: {scenario.runs}\npolicies: {', '.join(world.compared)}")
    if others := [name for name in world.policies if name not in world.compared]:
        print(f"with --policy, also: {', '.join(others)}")


def run_command(options: Namespace) -> None:
    """`desim run`: run a scenario, store its results and print their summary."""
    scenario = desim.load_scenario(options.scenario)
    vary = {name: list(map(str.strip, values.split(","))) for name, values in options.vary}
    if len(vary) < len(options.vary):
        raise InputError("a setting is varied twice; give its values once, as in NAME=A,B,C")
    out = options.out or Path("outputs", scenario.name)
    result = desim.run(
        scenario,
        dict(options.set),
        vary=vary,
        policies=options.policy,
        runs=options.runs,
        seed=options.seed,
        trace=options.trace,
        jobs=options.jobs,
        scheduler=options.scheduler,
        out=out,
        report=not options.no_report,
    )
    for note in result.manifest["notes"]:
        print(f"note: {note}", file=sys.stderr)
    _print_summary(result)
    _print_files(out, has_report=not options.no_report)


def report_command(options: Namespace) -> None:
    """`desim report`: draw a folder's figures and page again."""
    print(f"Wrote {desim.redraw(options.folder, jobs='auto')}")


def new_command(options: Namespace) -> None:
    """`desim new`: copy a built-in script."""
    source = locate(options.scenario)
    path = Path(options.name.removesuffix(".py") + ".py")
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    # A copy is there to be changed, so it does not inherit the declaration.
    path.write_bytes(source.read_bytes().replace(b", shared=True)", b")"))
    print(f"Wrote {path}. Edit its build(), then: desim run {path}")


def study_command(options: Namespace) -> None:
    """`desim reproduce` judges both papers' claims, and `desim compare` runs all policies."""
    study = resolve_name(f"desim.studies.{options.study}:{options.study}")
    print(study(options.out, options.runs, options.seed, options.jobs))
    _print_files(options.out, has_report=options.study == "reproduce")


def _print_files(out: Path, has_report: bool) -> None:
    print(f"\nFiles are in {out}" + f"; open {out / 'report.html'}" * has_report)


def _first_line(script: Path) -> str:
    """Of a script's docstring, without running it."""
    return str(ast.get_docstring(ast.parse(script.read_bytes()))).partition("\n")[0]


def _print_summary(result: ResultTables) -> None:
    from desim.report.words import plus_minus

    varied = list(result.manifest["varied"])
    metrics = [result.headline, *result.key_metrics]
    rows = [[*varied, "policy", *metrics]]
    for labels, group in result.summary.groupby([*varied, "policy"], sort=False):
        if len(rows) > _MOST_ROWS:
            rows.append(["..."] * len(rows[0]))
            break
        cells = {
            metric: plus_minus(mean, ci_high).replace("−", "-")  # not every terminal has that sign
            for metric, mean, ci_high in group[["metric", "mean", "ci_high"]].to_numpy()
        }
        rows.append([*map(setting_text, labels), *(cells.get(metric, "") for metric in metrics)])
    runs = result.manifest["runs"]
    scope = f"means of {runs:,} runs ± 95 %" if runs > 1 else "one run"
    print(f"{result.manifest['scenario']}: {scope}")
    _print_table(rows)
    if answers := result.manifest["answers"]:
        print("", *answers, sep="\n")


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
