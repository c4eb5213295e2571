"""Compare fixir with its peers, and print a Markdown table of ratios.

Each sample has a process of its own, and checks its result. The samples of a group take turns,
round after round. A machine's speed drifts, so a ratio is taken within each round, and the table
has the medians. A missed target is reported there. The exit status is 1 only if a sample fails.
"""

import argparse
import ast
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

from rows import PREPARATIONS, ROWS

HERE = Path(__file__).resolve().parent
CORPUS = Path(os.environ.get("FIXIR_CORPUS") or HERE.parents[2] / "shared" / "corpus").absolute()
GROUPS = list(dict.fromkeys(row.group for row in ROWS))
PACKAGES = ("fixir", "openarmature", "langgraph", "pydantic-graph", "apache-burr")
NO_TELEMETRY = {
    "BURR_TELEMETRY_ENABLED": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OTEL_SDK_DISABLED": "true",
}
SECONDS_PER_SAMPLE = 12
"""A sample sits out further rounds once it has taken this long in all."""


def take(sample, folder):
    """Return a sample's figures, or the last line of its complaint."""
    environment = os.environ | NO_TELEMETRY | {"FIXIR_CORPUS": str(CORPUS)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, HERE / "sample.py", *map(str, sample)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
    return ast.literal_eval(done.stdout.splitlines()[-1])


def measure(group, rows, rounds):
    """Return what each sample that the rows need gave in each round."""
    taken = {side.sample: [] for row in rows for side in (row.ours, row.theirs) if side}
    spent = dict.fromkeys(taken, 0.0)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            if group in PREPARATIONS:
                take(PREPARATIONS[group], folder)
            for sample, results in taken.items():
                if spent[sample] < SECONDS_PER_SAMPLE and not complaints(results):
                    started = time.monotonic()
                    results.append(take(sample, folder))
                    spent[sample] += time.monotonic() - started
    return taken


def complaints(results):
    return [result for result in results if isinstance(result, str)]


def cells(row, taken):
    sides = [side for side in (row.ours, row.theirs) if side]
    if failed := [text for side in sides for text in complaints(taken[side.sample])]:
        return ["", row.against, "", "", "", f"not measured: {failed[0]}"]
    columns = [[result[side.name] for result in taken[side.sample]] for side in sides]
    ours, *rest = map(median, columns)
    if not rest:
        ratio, theirs, shown, unit = ours, "", "", " MiB"
    else:
        ratio = median(b / a if row.faster else a / b for a, b in zip(*columns, strict=False))
        theirs = amount(rest[0], row.ours)
        shown, unit = f"{rounded(ratio)} ×" + " faster" * row.faster, " ×"
    target = verdict = ""
    if row.target is not None:
        target = f"{'≥' if row.faster else '≤'} {row.target}{unit}"
        met = ratio >= row.target if row.faster else ratio <= row.target
        verdict = "met" if met else "**missed**"
    return [amount(ours, row.ours), row.against, theirs, shown, target, verdict]


def amount(value, figure):
    if figure.name in ("seconds", "stall"):
        return f"{rounded(value * 1000)} ms"
    return f"{rounded(value)} MiB" if figure.name in ("resident", "allocated") else str(value)


def rounded(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_row(*texts):
    print("|", " | ".join(texts), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="tests/benchmarks/run", description=__doc__)
    parser.add_argument("groups", metavar="GROUP", nargs="*", help=f"of: {', '.join(GROUPS)}")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=7)
    parser.add_argument("--targets", action="store_true", help="leave out rows with no target")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.groups) - set(GROUPS)):
        parser.error(f"no group is named {', '.join(unknown)}; they are {', '.join(GROUPS)}")

    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"Python {platform.python_version()} on {machine}; {packages}.\n")
    print_row("Workload", "fixir", "Against", "Its figure", "Ratio", "Target", "Verdict")
    print_row("---", "--:", "---", "--:", "--:", "--:", "---")
    failed, title = False, None
    for group in arguments.groups or GROUPS:
        rows = [row for row in ROWS if row.group == group and (row.target or not arguments.targets)]
        taken = measure(group, rows, arguments.rounds)
        failed |= any(map(complaints, taken.values()))
        for row in rows:
            print_row(row.title if row.title != title else "", *cells(row, taken))
            title = row.title
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
