"""The canvas's node `llmCall`."""

import asyncio
import base64
import io
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...ir.text import brief, listed
from ..canvas.context import NodeContext
from ..values import Update
from .client import Client
from .errors import LLMError
from .request import Json
from .response import whole

_VARIABLE = re.compile(r"\{(\w+)\}")
_NOT_VARIABLES = ("prompt", "rgb", "image_labels", "system_prompt", "pose")
_DEFAULT_PORTS = ("scene", "history", "plan", "instruction", "context", *_NOT_VARIABLES)
_SHORTEST_IMAGE = 101  # The canvas takes shorter text on `rgb` for a placeholder.


async def llm_call(inputs: Update, ctx: NodeContext) -> Update:
    config, memory = ctx.config, ctx.graph_state
    mode = config.get("mode", "single_turn")
    if mode not in ("single_turn", "conversation"):
        raise ValueError(f"the `mode` is `single_turn` or `conversation`, not {brief(mode)}")
    prompt = str(_input(inputs, "prompt") or _rendered(inputs, ctx))
    system = _input(inputs, "system_prompt") or config.get("system_prompt")
    earlier: list[Json] = [{"role": "system", "content": str(system)}] if system else []
    samples = max(1, int(config.get("n") or 1))
    if mode == "conversation":
        if memory is None:
            raise ValueError("a conversation needs a grant for `graph_state`, with its `messages`")
        memory.write("messages", {"role": "user", "content": prompt})
        if not isinstance(history := memory.read("messages"), list):
            raise ValueError("a conversation needs `messages` to be an accumulator")
        earlier, samples = earlier + history[:-1], 1
    client, images = ctx.llm, _images(inputs, config)
    texts = await _sample(client, earlier, prompt, images, _sampling(config), samples)
    if texts and memory is not None:
        if mode == "conversation":
            memory.write("messages", {"role": "assistant", "content": texts[0]})
        if name := config.get("write_to_state"):
            memory.write(name, texts[0])
    return {"response": texts[0] if texts else "", "responses": texts}


async def _sample(
    client: Client, earlier: list[Json], prompt: str, images: list[Json], config: Json, n: int
) -> list[str]:
    """As on the canvas, only a call with images makes up for an endpoint that lacks `n`."""

    async def ask(content: Any, **extras: int) -> list[str]:
        messages = [*earlier, {"role": "user", "content": content}]
        choices = whole(await client.complete(messages, config=config | extras)).raw["choices"]
        texts = ((choice.get("message") or {}).get("content") for choice in choices)
        return [text for text in texts if text]

    if not images:
        return await (ask(prompt, n=n) if n > 1 else ask(prompt))
    text, texts = [{"type": "text", "text": prompt}] if prompt else [], []
    try:
        texts = (await ask([*images, *text], n=n))[:n] if n > 1 else []
    except LLMError as error:
        if error.category != "provider_invalid_request":
            raise
    calls = [asyncio.ensure_future(ask([*text, *images])) for _ in range(n - len(texts))]
    try:
        return texts + [text for more in await asyncio.gather(*calls) for text in more[:1]]
    finally:
        for call in calls:
            call.cancel()


def _sampling(config: Mapping[str, Any]) -> Json:
    kinds = {"temperature": float, "max_tokens": int}
    given = {k: kind(config[k]) for k, kind in kinds.items() if config.get(k) not in (None, "")}
    stop = config.get("stop") or None
    return given | {"stop_sequences": [stop] if isinstance(stop, str) else stop}


def _input(inputs: Update, port: str) -> Any:
    """A port that got nothing is also looked for within the mappings that others got."""
    holders = (inputs, *(value for value in inputs.values() if isinstance(value, dict)))
    return next((holder[port] for holder in holders if port in holder), None)


def _rendered(inputs: Update, ctx: NodeContext) -> str:
    """A variable is a port, or else a state of `graph_state`. One with no value is `(no NAME)`."""
    given = {k: v for k, v in inputs.items() if k not in _NOT_VARIABLES and v is not None}
    variables = {"step": ctx.step} | given | _pose(_input(inputs, "pose"))
    ports = [port["name"] for port in ctx.config.get("ports") or ()] or _DEFAULT_PORTS
    known, template = {*ports, "pos", "position", "heading"}, ctx.config.get("template") or ""
    text = _filled(template, variables)
    for name in _VARIABLE.findall(text) if ctx.graph_state else ():
        with suppress(KeyError):
            value = ctx.containers["graph_state"].read(name)
            known.add(name)
            if value is not None:
                lines = value if isinstance(value, list) else [value]
                variables.setdefault(name, "\n".join(map(str, lines)))
    # Braces that came with a value are the user's text, and no fault of the template.
    if unknown := sorted(set(_VARIABLE.findall(template)) - known - variables.keys()):
        raise ValueError(
            f"the template reads {listed(unknown)}, which is neither a port of this node nor a "
            "state of a `graph_state` that it has a grant for"
        )
    return _filled(_filled(text, variables), {name: f"(no {name})" for name in known})


def _filled(text: str, variables: Mapping[str, Any]) -> str:
    for name, value in variables.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def _pose(pose: Any) -> Json:
    """The heading is in degrees about the Y axis, from a quaternion."""
    if not isinstance(pose, dict):
        return {}
    place, turn = pose.get("position", [0, 0, 0]), list(pose.get("orientation") or ())
    position = ", ".join(f"{axis:.2f}" for axis in place[:3]) if len(place) >= 3 else place
    x, y, z, w = turn[:4] if len(turn) >= 4 else (0, 0, 0, 1)
    heading = math.degrees(math.atan2(2 * (w * y + x * z), 1 - 2 * (y * y + z * z)))
    return {"pos": position, "heading": round(heading % 360, 1), "position": position}


def _images(inputs: Update, config: Mapping[str, Any]) -> list[Json]:
    """Return a block for each image, after one for its label if it has any."""
    images = filter(None, map(_base64, _listed(_input(inputs, "rgb"))))
    labels, blocks = iter(_listed(_input(inputs, "image_labels"))), list[Json]()
    for image in images:
        if label := str(next(labels, "")):
            blocks.append({"type": "text", "text": label})
        blocks.append(
            {
                "type": "image",
                "source": {"type": "inline", "base64_data": image},
                "media_type": config.get("image_mime") or "image/png",
                "detail": config.get("image_detail") or "low",
            }
        )
    return blocks


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _base64(image: Any) -> str | None:
    """An image is base64 text already, or an array of height by width by 3."""
    if isinstance(image, str):
        return image if len(image) >= _SHORTEST_IMAGE else None
    if getattr(image, "shape", ())[2:] != (3,) or not image.size:
        return None
    from PIL import Image

    Image.fromarray(image.astype("uint8")).save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()
