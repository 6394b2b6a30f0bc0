"""Runs the examples of each page in order, in an empty folder."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import ROOT
from helpers import NO_PETTINGZOO

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "example"}
    left_out = False
    for language, code in blocks(page):
        if "ParallelScenarioEnv" in code and not find_spec("pettingzoo"):
            left_out = True
        elif language == "sh":
            subprocess.run(["bash", "-ec", code], check=True)
        elif script := re.match(r"# (\w+\.py)\n", code):
            Path(script[1]).write_text(code)
        else:
            exec(compile(code, page.name, "exec"), names)
    if left_out:
        pytest.skip(f"its other examples ran. {NO_PETTINGZOO}")


def long_commands():
    """Those that the pages show as text, since they take a while at full size."""
    text = "".join(page.read_text("utf-8") for page in PAGES)
    shown = "".join(re.findall(r"^```text\n(.*?)^```", text, re.M | re.S))
    return re.findall(r"^desim (run .*?)(?: --scheduler .*)?$", shown, re.M)


@pytest.mark.parametrize("line", long_commands())
def test_long_commands_at_a_small_size(cli, line):
    assert cli(f"{line} --runs 1 --no-report")[0] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
