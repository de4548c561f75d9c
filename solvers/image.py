"""Show the sample's image."""

import asyncio
import base64
import hashlib
from functools import lru_cache
from pathlib import Path

import msgspec
from inspect_ai.model import ContentImage, ContentText
from inspect_ai.solver import Generate, Solver, TaskState, solver

from holdfire.errors import InputError
from holdfire.files.images import Picture, encode_for_model, read_image_bytes


@solver
def attach_image() -> Solver:
    """Add the image to the user's message as a data URI, so that its file name never reaches the model."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        await add_image(state, msgspec.convert(state.metadata["image"], Picture))
        return state

    return solve


async def add_image(state: TaskState, image: Picture) -> None:
    message = state.user_prompt
    message.content = [ContentText(text=message.text), await image_content(image.file, image.sha256)]


async def image_content(file: str, sha256: str) -> ContentImage:
    return ContentImage(image=await asyncio.to_thread(_data_uri, file, sha256))


@lru_cache(maxsize=8)
def _data_uri(file: str, sha256: str) -> str:
    data = read_image_bytes(Path(file))
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{Path(file).name} changed during the run. Run the same command again.")
    sent, mime = encode_for_model(data)
    return f"data:{mime};base64,{base64.b64encode(sent).decode()}"
