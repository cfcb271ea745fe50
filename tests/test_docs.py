"""The manual's commands run, and its options and links exist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bids_app.cli.parser import build_parser
from bids_app.cli.tools import TOOLS
from bids_app.engine.exits import EXIT_CODES
from docs.tools import options_page
from tests.commands import neurofoci

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED = sorted(ROOT.glob("tests/release/manual-*/*.md"))
FLAGS = {flag for action in build_parser()._actions for flag in action.option_strings}


def examples(page):
    """Blocks marked sh or python run as they stand; those marked text need the reader's data."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def is_still_in_the_manual(released):
    """Then today's page runs the same blocks in the same order, and once is enough."""
    remaining = [iter(examples(page)) for page in PAGES]
    return any(all(block in blocks for block in examples(released)) for blocks in remaining)


CHANGED_SINCE = [page for page in RELEASED if not is_still_in_the_manual(page)]


@pytest.mark.parametrize(
    "page",
    list(filter(examples, PAGES + CHANGED_SINCE)),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    """Those of the last release's manual too, which are kept as they were published."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = examples(page)
    shell, python = ("\n".join(c for k, c in blocks if k == kind) for kind in ("sh", "python"))
    for command in (["bash", "-euc", shell], [sys.executable, "-c", python]):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_options_and_pages_that_exist(page):
    text = page.read_text().replace("\\\n", " ")
    commands = " ".join(re.findall(r"^neurofoci (.*)", text, re.MULTILINE))
    assert set(re.findall(r"--[a-z-]+", commands)) <= FLAGS
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
        assert not anchor or anchor in slugs


def test_the_options_page_is_that_of_the_parsers():
    text = (ROOT / "docs/options.md").read_text()
    assert text == options_page.page(), "docs/options.md is out of date: run `make generated`"
    assert FLAGS - {"-h", "--help"} <= set(re.findall(r"`(-[a-z-]+)", text))
    assert all(f"### {name}" in text for name in TOOLS)


def test_an_error_points_to_the_page_that_has_its_exit_code(capsys):
    assert neurofoci("nowhere", "out", "everyone") == 17
    title, path = re.search(r'"(.*)", (\S+\.md)', capsys.readouterr().err).groups()
    text = (ROOT / path).read_text()
    assert text.startswith(f"# {title}\n")
    assert all(f"| {code} |" in text for code in EXIT_CODES.values())
