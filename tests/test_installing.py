"""Installs fixir as users do, away from the checkout, and runs the example with it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

pytestmark = pytest.mark.slow

IGNORED = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "node_modules")


def call(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(copy):
    call(sys.executable, "-m", "build", "--outdir", copy / "dist", copy)  # By way of the sdist.
    [wheel] = (copy / "dist").glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert all(name.startswith(("fixir/", "fixir-")) and "/tests/" not in name for name in names)
    assert "fixir/py.typed" in names
    return wheel


def as_git_url(copy):
    identity = ["-c", "user.name=fixir", "-c", "user.email=fixir@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        call("git", *step, cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_fixir_runs_the_example(package, tmp_path):
    copy, work, venv = tmp_path / "some checkout", tmp_path / "work", tmp_path / "venv"
    shutil.copytree(ROOT, copy, ignore=IGNORED)
    shutil.copytree(ROOT / "examples", work / "examples")
    call(sys.executable, "-m", "venv", venv)
    call(venv / "bin" / "pip", "install", package(copy))
    shutil.rmtree(copy)

    fixir = venv / "bin" / "fixir"
    call(fixir, "compile", "examples/report/report.yaml", "-o", "report.fxb", cwd=work)
    result = call(fixir, "run", "report.fxb", "--handlers", "examples/report/handlers.py", cwd=work)
    assert json.loads(result)["report"][-1] == "all 3 files: water, dough"
    call(fixir, "view", "report.fxb", "-o", "report.html", cwd=work)
