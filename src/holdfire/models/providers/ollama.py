"""An Ollama server: where it is, whether its model can do what is asked, and whether it cut a prompt short."""

import asyncio
import re

import msgspec

from holdfire.errors import nearest
from holdfire.models.exchange import Question, reply_behind
from holdfire.models.faults import Attempt, Fault
from holdfire.models.providers.env import address_problems, fetch, setting
from holdfire.models.variant import Variant

_ALWAYS_FITS = 1000
"""A prompt of fewer tokens is never cut, since Ollama's default context has never been under 2,048."""


class _Installed(msgspec.Struct):
    name: str = ""
    model: str = ""
    context_length: int = 0


class _Tags(msgspec.Struct):
    models: list[_Installed] | None


class _Details(msgspec.Struct):
    capabilities: list[str]


def address(base_url: str | None) -> str:
    """The server's root, from an address with or without `/v1`, or from Ollama's own `HOST[:PORT]`."""
    written = (base_url or setting("OLLAMA_BASE_URL") or "localhost").rstrip("/")
    root = re.sub(r"/(v1|api)$", "", written)
    if "://" not in root:
        root = f"http://{root}" if re.search(r":\d+$", root) else f"http://{root}:11434"
    return root.replace("//0.0.0.0", "//127.0.0.1")  # OLLAMA_HOST is also where the server listens


def problems(variant: Variant, images: bool) -> list[str]:
    root = address(variant.base_url)
    if malformed := address_problems("ollama", root):
        return malformed
    try:
        tags = fetch(f"{root}/api/tags", _Tags, must_answer=True)
    except ConnectionError:
        return [f"ollama: no server answers at {root}. Start it with `ollama serve`, or set OLLAMA_BASE_URL."]
    if tags is None:  # a proxy that passes on only the chat API: the first request will tell
        return []
    installed = [entry.name or entry.model for entry in tags.models or []]
    if _tagged(variant.name) not in map(_tagged, installed):
        hint = f", or use {similar!r}" if (similar := nearest(variant.name, installed)) else ""
        return [f"ollama: {root} has no model {variant.name!r}. Run `ollama pull {variant.name}`{hint}."]

    thinks, found = variant.reasoning not in ("auto", "none"), []
    details = fetch(f"{root}/api/show", _Details, body={"model": variant.name}) if images or thinks else None
    if details and images and "vision" not in details.capabilities:
        found.append(f"ollama: {variant.name} cannot see images. Choose a model that `ollama show` lists with vision.")
    if details and thinks and "thinking" not in details.capabilities:
        found.append(f"ollama: {variant.name} cannot think, so it has no reasoning levels. Use 'auto'.")
    return found


async def unless_cut(attempt: Attempt, question: Question, variant: Variant) -> Attempt:
    """Return the attempt, or a failure if the prompt did not fit. Ollama then drops a part of it and answers the rest.

    The only sign is the count of tokens that it read: the whole context, or too few for what was sent.
    """
    read, (counted, guessed) = attempt.reply.input_tokens, _prompt_tokens(question)
    sent = counted + guessed
    if attempt.fault or not read or max(read, sent) < _ALWAYS_FITS:
        return attempt
    too_few = read < counted + 0.65 * guessed
    if context := await asyncio.to_thread(_context_length, variant):
        cut = read >= context or (too_few and 2 * sent > context) or (counted and sent > context)
    else:  # older servers don't say, and their contexts are powers of two
        cut = (too_few and read > _ALWAYS_FITS / 2) or (read >= 2048 and read.bit_count() == 1)
    cause = (
        f"the prompt does not fit the model's context, and Ollama cut it to {read:,} tokens. "
        "Start the server with a larger OLLAMA_CONTEXT_LENGTH"
    )
    return Attempt.failed(Fault("rejected", cause)) if cut else attempt


def _prompt_tokens(question: Question) -> tuple[int, float]:
    """The tokens that the server counted for the last turn's prompt, and a guess at those that came after."""
    counted, size = 0, len(msgspec.json.encode(question.tools))
    for message in question.messages:
        if (reply := reply_behind(message)) and reply.input_tokens:
            counted, size = reply.input_tokens, 0
        size += len(message.text.encode(errors="replace"))
    return counted, size / 4


def _context_length(variant: Variant) -> int:
    """The context with which the model is loaded, or 0 if the server does not say."""
    running = fetch(f"{address(variant.base_url)}/api/ps", _Tags)
    for model in (running and running.models) or []:
        if _tagged(model.name or model.model) == _tagged(variant.name):
            return model.context_length
    return 0


def _tagged(name: str) -> str:
    return (name if ":" in name else f"{name}:latest").casefold()
