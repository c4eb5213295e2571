"""Runs the examples of the README and of docs/, page by page and in order.

A fenced block with `title="name"` is a file. A `console` block has commands, each followed by its
output, where `...` stands for anything. A `python` block is executed.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def runnable(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return any(kind in ("console", "python") and not title for kind, title, _ in blocks)


def pattern(expected):
    lines = [line.rstrip() for line in expected.strip("\n").split("\n")]
    return "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in lines
    )


def execute(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name
)
def test_examples_are_true(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    python = ""
    for kind, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text, encoding="utf-8")
        elif kind == "python":
            python += text
        elif kind == "console":
            for command, expected in COMMAND.findall(text):
                printed = execute(["bash", "-c", command], tmp_path).stdout
                actual = "".join(f"{line.rstrip()}\n" for line in printed.strip("\n").split("\n"))
                assert re.fullmatch(pattern(expected), actual), f"$ {command}\n{actual}"
    if python:  # A page's Python blocks build on each other, so they run as one script.
        (tmp_path / "manual_page.py").write_text(python, encoding="utf-8")
        done = execute([sys.executable, "manual_page.py"], tmp_path)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
