"""The examples in the manual and in docstrings run, and the manual's links lead somewhere."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

from engine.families import FAMILIES
from engine.methods import METHODS
from engine.request import usable_settings
from isingtui.explorer.actions import ACTIONS
from tests.ui_tests.command import isingtui

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_EXAMPLES = [path for path in sorted(ROOT.glob("engine/**/*.py")) if ">>> " in path.read_text("utf-8")]


def relative(path):
    return str(path.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_page(page, tmp_path, monkeypatch):
    """`python` blocks run as they are, `console` blocks by their `$ isingtui` lines, and a block that is
    labelled with a file's name is written to that file."""
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    for language, name, block in re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", text, re.S | re.M):
        if name:
            (tmp_path / name).write_text(block, "utf-8")
        elif language == "python":
            exec(compile(block, str(page), "exec"), namespace)
        elif language == "console":
            for line in re.findall(r"^\$ isingtui (.*)", block, re.M):
                isingtui(*shlex.split(line, comments=True))
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=relative)
def test_docstrings(path):
    module = importlib.import_module(
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    )
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed


def test_the_manual_names_every_setting_and_key():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    settings = {
        name for source in (*FAMILIES, "file") for name in usable_settings(source, METHODS) if "." not in name
    }
    assert {name for name in settings if not re.search(rf"`{name}[`=]", manual)} == set()
    keys = (ROOT / "docs" / "explorer.md").read_text("utf-8")
    assert {key for action in ACTIONS for key in action.written.split() if f"`{key}`" not in keys} == set()
