"""The commands and their options."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from desim.core.errors import InputError
from desim.core.version import VERSION

if TYPE_CHECKING:
    from desim.experiments.scenario import Scenario


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def make_parser(scenario: Scenario | None = None) -> argparse.ArgumentParser:
    """The parser of `desim`, or of one scenario's script."""
    if scenario:
        parser = _Parser(description=scenario.about)
        parser.set_defaults(command="run", scenario=scenario)
        _add_run_options(parser)
        return parser

    parser = _Parser(prog="desim", description="Simulate emergency networks after a disaster.")
    parser.add_argument("--version", action="version", version=f"desim {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about)

    listing = command("list", "the scenarios; or one scenario's settings and policies")
    listing.add_argument("scenario", nargs="?", metavar="SCENARIO")

    run = command("run", "run a scenario, and write its tables and report")
    run.add_argument("scenario", metavar="SCENARIO", help="a built-in name, or a script's path")
    _add_run_options(run)

    report = command("report", "draw a folder's figures and report.html again")
    report.add_argument("folder", type=Path, metavar="DIR")

    new = command("new", "copy a built-in script, to edit")
    new.add_argument("name", metavar="NAME")
    new.add_argument("--from", dest="scenario", default="node_selection", metavar="SCENARIO")

    for name, about in (
        ("reproduce", "redraw both papers' figures, and judge their claims"),
        ("compare", "compare all policies on all scenarios"),
    ):
        study = command(name, about)
        _add_common_options(study, name)
        study.set_defaults(command="study", study=name, out=Path("outputs", name))
    return parser


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--set", action="append", default=[], type=_pair, metavar="NAME=VALUE", help="a setting")
    add(
        "--vary",
        action="append",
        default=[],
        type=_pair,
        metavar="NAME=A,B",
        help="several make a grid",
    )
    add("--policy", action="extend", type=_items, metavar="A,B", help="policies to compare, or all")
    add("--trace", type=_runs, default=[0], metavar="RUNS", help="such as 0,3-5, all or none (0)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--no-report", action="store_true", help="write no figures and no page")
    _add_common_options(parser, "SCENARIO")


def _add_common_options(parser: argparse.ArgumentParser, folder: str) -> None:
    add = parser.add_argument
    add("--runs", type=int, metavar="N", help="runs of each case and policy")
    add("--seed", type=int, default=0, metavar="S", help="the seed of all random draws (0)")
    add("--jobs", type=_jobs, default="auto", metavar="J", help="processes (auto: all cores)")
    add("--out", type=Path, metavar="DIR", help=f"the results folder (outputs/{folder})")


def _jobs(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"write a number of processes, or auto; not {text!r}")
    return text if text == "auto" else int(text)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value.strip()


def _runs(text: str) -> list[int] | str:
    if text in ("all", "none"):
        return text
    runs: list[int] = []
    for item in _items(text):
        first, _, last = item.partition("-")
        last = last or first
        if not (first.isdecimal() and last.isdecimal() and int(first) <= int(last) < 10**6):
            raise argparse.ArgumentTypeError(
                f"write runs as in 0,3-5, or all or none; not {text!r}"
            )
        runs += range(int(first), int(last) + 1)
    return runs
