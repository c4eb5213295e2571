"""The work behind report.yaml. Each function takes the state and returns what it changes."""

import re
from collections import Counter
from pathlib import Path


def find_texts(state):
    folder = Path(state["folder"])
    paths = sorted(str(path) for path in folder.iterdir() if path.suffix == ".txt")
    return {"paths": paths}


def count_words(state, ctx):
    text = Path(state["path"]).read_text(encoding="utf-8")
    words = re.findall(r"[^\W\d]+", text.lower())
    return {"counts": Counter(word for word in words if len(word) >= ctx.config["shortest"])}


def words_reaching_bar(state):
    ranked = Counter(state["counts"]).most_common()
    return {"words": [word for word, count in ranked if count >= state["bar"]]}


def add_counts(state):
    return {"counts": sum((Counter(file["counts"]) for file in state["files"]), Counter())}


def write_report(state):
    lines = [f"{Path(file['path']).name}: {', '.join(file['words'])}" for file in state["files"]]
    return {"report": [*lines, f"all {len(lines)} files: {', '.join(state['words'])}"]}
