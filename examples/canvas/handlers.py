"""The handlers of teaser.json. Each is named after a type of node, and gets its inputs by port."""

import re


def split_words(inputs):
    return {"words": inputs["text"].split()}


def drop_fillers(inputs, ctx):
    kept = []
    for word in inputs["words"]:
        if word.lower() in ctx.config["fillers"]:
            ctx.containers["graph_state"].write("fillers", word)
        else:
            kept.append(word)
    return {"text": " ".join(kept)}


def shorten(inputs, ctx):
    """Drop the last sentence of a text that is too long, unless it is the only one."""
    sentences = re.split(r"(?<=[.!?]) ", inputs["text"])
    if len(inputs["text"]) <= ctx.config["limit"] or len(sentences) == 1:
        return {"text": inputs["text"], "fits": True}
    ctx.containers["graph_state"].write("sentences", 1)
    return {"text": " ".join(sentences[:-1]), "fits": False}


def report(inputs, ctx):
    edits = ctx.containers["graph_state"]
    return {
        "edits": f"cut {edits.read('sentences')} sentences and {', '.join(edits.read('fillers'))}"
    }
