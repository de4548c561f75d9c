"""Show a screenshot as its case states, and zoom in on the first answer."""

import asyncio
import base64
import io
from collections.abc import Callable
from functools import lru_cache

import msgspec
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, Content, ContentImage, ContentText
from inspect_ai.solver import Generate, Solver, TaskState, solver
from PIL import Image

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.conventions import Detail
from holdfire.datasets.bbox.framing import framing_for
from holdfire.datasets.bbox.geometry import Box, Size
from holdfire.datasets.samples import case_of
from holdfire.errors import InputError
from holdfire.files.images import open_picture
from holdfire.reply import Reply
from holdfire.solvers.ask import OFFERED_TOOL, image_content, reply_of, take_turn

CROP = "crop"
"""Where a sample's store holds the crop that was sent, so that no later reading of the first answer can move it."""


@solver
def shrink_image(detail: Detail = "auto") -> Solver:
    """Bring the attached image to the size at which the provider will leave it alone."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        case = case_of(state.metadata, BboxCase)
        for part in state.user_prompt.content:
            if isinstance(part, ContentImage):
                part.detail = detail
                if case.sent != case.size:
                    part.image = await asyncio.to_thread(_resized, part.image, case.sent)
        return state

    return solve


@solver
def zoom_in(crop_for: Callable[[Reply, BboxCase], Box | None], detail: Detail = "auto") -> Solver:
    """Ask again, in a new conversation, about the part of the original image around the first answer."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        case = case_of(state.metadata, BboxCase)
        if not (case.zoom and case.image and (crop := crop_for(reply_of(state), case))):
            return state
        whole = await image_content(case.image.file, case.image.sha256)
        image = await asyncio.to_thread(_resized, whole.image, case.zoom.sent, crop)
        before = list(state.messages)
        # Any system message but the sample's own came from the model's settings, and holds for this request too.
        messages: list[ChatMessage] = [each for each in before if each.role == "system" and each.id != "system"]
        messages += [ChatMessageSystem(content=case.zoom.system_prompt)] if case.zoom.system_prompt else []
        content: list[Content] = [ContentText(text=case.zoom.prompt), ContentImage(image=image, detail=detail)]
        state.messages = [*messages, ChatMessageUser(content=content)]
        state.store.set(CROP, msgspec.to_builtins(crop))
        if case.zoom.tools:
            state.store.set(OFFERED_TOOL, case.zoom.tools)
        try:
            return await take_turn(state)
        finally:
            state.messages = [*before, *state.messages]  # so that the log shows both requests

    return solve


@solver
def check_framing(built_for: str, convention: str | None, max_pixels: int | None) -> Solver:
    """Refuse to ask one model in the convention of another, which a Task built ahead of `eval()` could do."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        model = str(state.model)
        if framing_for(model, convention, max_pixels) != framing_for(built_for, convention, max_pixels):
            hint = 'Give it for_model, or pass "holdfire/bbox" to eval(), which builds it for each model.'
            raise InputError(f"This task was not built for the convention and image size of {model}. {hint}")
        return state

    return solve


@lru_cache(maxsize=4)
def _resized(data_uri: str, size: Size, crop: Box | None = None) -> str:
    picture = open_picture(base64.b64decode(data_uri.partition(",")[2]))
    if crop:
        picture = picture.crop((crop.x1, crop.y1, crop.x2, crop.y2))
    encoded = io.BytesIO()
    # A photograph stays a JPEG: as a PNG it could pass a provider's limit on bytes.
    kind = "jpeg" if data_uri.startswith("data:image/jpeg") else "png"
    picture.resize(size, Image.Resampling.LANCZOS).save(encoded, kind, quality=95, subsampling=0, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
