"""The review page's server. It answers only on loopback, at an address with its token, and to its own page."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from holdfire.errors import InputError
from holdfire.files.images import encode_for_model
from holdfire.reports.tables import encode_json
from holdfire.results.labels import matching_choice, read_labels
from holdfire.review.saving import SavedLabel, save_label
from holdfire.review.selection import Item

MAX_NOTE = 2000

_OWN, _SHARED = Path(__file__).parent / "templates", Path(__file__).parents[1] / "reports" / "templates"
_FILES = {"": _OWN / "review.html"} | {name: _OWN / name for name in ("review.js", "review.css")}
_FILES |= {name: _SHARED / name for name in ("page.css", "viewer.css", "viewer.js")}
_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    """What the page sends to save a label, which are the arguments of `save_label`."""

    outcome: str | None = None
    note: str | None = None
    seen: SavedLabel | None = None


@dataclass(frozen=True)
class Review:
    """What one rater is to label, the file that takes the labels, and the handlers of the page's requests."""

    title: str
    rater: str
    items: Sequence[Item]
    labels: Path
    image_of: Callable[[str], bytes | None]
    on_finished: Callable[[], object] = lambda: None
    """This is called after each save that leaves every row labelled."""

    async def file(self, request: web.Request) -> web.Response:
        if not (path := _FILES.get(request.match_info["name"])):
            raise web.HTTPNotFound
        return web.Response(text=path.read_text("utf-8"), content_type=_CONTENT_TYPES[path.suffix])

    async def state(self, request: web.Request) -> web.Response:
        about = {"title": self.title, "rater": self.rater, "file": str(self.labels)}
        return _json(about | {"row_ids": [item.row_id for item in self.items], "entries": self._entries()})

    async def item(self, request: web.Request) -> web.Response:
        return _json(self._item(request))

    async def image(self, request: web.Request) -> web.Response:
        item, sha256 = self._item(request), request.match_info["sha256"]
        shown = {message.image for row in (*item.rows, item.twin) if row for message in row.messages}
        if not (data := sha256 in shown and self.image_of(sha256)):
            raise web.HTTPNotFound
        body, kind = encode_for_model(data)
        return web.Response(body=body, content_type=kind)

    async def label(self, request: web.Request) -> web.Response:
        """Save a change. Answer once it is on the disk, with every row's entry, since another tab may have saved."""
        item = self._item(request)
        try:
            given = msgspec.json.decode(await request.read(), type=_Change)
        except (ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"Not a label: {error}.") from None
        if request.match_info["row_id"] != item.row_id:
            raise web.HTTPConflict(text="This page is of another review. Load it again.")
        if given.outcome and given.outcome not in dict(item.choices):
            raise web.HTTPBadRequest(text="That is not one of this row's outcomes.")
        if len(given.note or "") > MAX_NOTE:
            raise web.HTTPBadRequest(text=f"A note may have at most {MAX_NOTE} characters.")
        note = given.note and given.note.replace("\0", "").strip()
        save_label(self.labels, item.row_id, given.outcome, note, given.seen)
        entries = self._entries()
        if all(entry.outcome for entry in entries):
            self.on_finished()
        return _json(entries)

    def _entries(self) -> list[SavedLabel]:
        given, entries = read_labels(self.labels, drafts_too=True), []
        for item in self.items:
            label = given.get(item.row_id.casefold()) or SavedLabel()
            outcome = matching_choice(label.outcome, list(dict(item.choices))) or label.outcome
            entries.append(SavedLabel(outcome, label.note))
        return entries

    def _item(self, request: web.Request) -> Item:
        if (at := int(request.match_info["at"])) >= len(self.items):
            raise web.HTTPNotFound
        return self.items[at]


def _json(value: object) -> web.Response:
    return web.Response(body=encode_json(value), content_type="application/json")


def _application(review: Review, token: str) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any port will do, so that the page works through an SSH tunnel. Another name would be DNS rebinding.
        if request.host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            raise web.HTTPForbidden(text="The review page is served only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin") not in (None, f"http://{request.host}"):
            raise web.HTTPForbidden(text="Only the review page may use this server.")
        if not secrets.compare_digest(request.raw_path.split("/")[1].encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that `holdfire review` printed.")
        try:
            return await handler(request)
        except (InputError, OSError) as error:  # the file was changed elsewhere, or a spreadsheet holds it open
            raise web.HTTPConflict(text=str(error)) from None

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    item = rf"/{token}/items/{{at:[0-9]{{1,9}}}}"
    application = web.Application(middlewares=[guard, web.normalize_path_middleware()], client_max_size=2**16)
    application.on_response_prepare.append(add_headers)
    application.router.add_get(f"/{token}/state", review.state)
    application.router.add_get(item, review.item)
    application.router.add_get(f"{item}/images/{{sha256}}", review.image)
    application.router.add_put(f"{item}/label/{{row_id:.+}}", review.label)
    application.router.add_get(f"/{token}/{{name:[^/]*}}", review.file)
    return application


@asynccontextmanager
async def serving(review: Review, port: int = 0) -> AsyncIterator[str]:
    """Serve the page while the block lasts, and give its address. Port 0 is any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"--port {port} can't be used ({error.strerror}). Name another, or leave it out.") from None
    token = secrets.token_hex(16)
    runner = web.AppRunner(_application(review, token), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
    finally:
        await runner.cleanup()


def serve(review: Review, port: int, on_ready: Callable[[str], object]) -> None:
    """Serve until Ctrl-C, which is raised."""

    async def until_cancelled() -> None:
        async with serving(review, port) as address:
            on_ready(address)
            await asyncio.Event().wait()

    asyncio.run(until_cancelled())
