"""The page's server, which answers only its own page, on this machine, at a secret address."""

import asyncio
import socket
from collections.abc import Callable
from pathlib import Path
from secrets import compare_digest, token_urlsafe

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.labelling.clicks.labeller import Labeller
from spino_ros.labelling.clicks.web.api import Api

PAGE, LOOPBACK = Path(__file__).with_name("page"), "127.0.0.1"
HOSTS = LOOPBACK, "localhost", "[::1]"  # on any port, since a tunnel may end at another one
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(labeller: Labeller, port: int, announce: Callable[[str, str], None]) -> None:
    """Runs until Ctrl-C. `announce` gets the address, and one that leads there only once.

    The second is for a browser's command line, which other users of the machine can read.
    """
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise SpinoError(f"Port {port} is taken or reserved: give another --port.") from error
    token, ticket = token_urlsafe(16), token_urlsafe(16)
    root = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    announce(f"{root}/{token}/", f"{root}/{ticket}/")
    app = application(labeller, token, ticket)
    web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=1)


def application(labeller: Labeller, token: str, ticket: str) -> web.Application:
    tickets = [ticket]

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        own = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        if not own or (host not in HOSTS and host.rpartition(":")[0] not in HOSTS):
            raise web.HTTPForbidden(text="Only the tool's own page, on localhost, may ask.")
        given = request.path.removeprefix("/").partition("/")[0].encode(errors="replace")
        if tickets and compare_digest(given, tickets[0].encode()):
            tickets.clear()
        elif not compare_digest(given, token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that `spino label` printed last.")
        elif request.path != f"/{token}":
            return await handler(request)
        raise web.HTTPFound(f"/{token}/")

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(PAGE / "index.html")

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def start(_: web.Application) -> None:
        api.background = asyncio.create_task(api.prepare_ahead())

    api, app = Api(labeller), web.Application(middlewares=[guard, _errors_as_text])
    app.on_response_prepare.append(add_headers)
    app.on_startup.append(start)
    app.add_routes(
        [
            web.get(f"/{token}/", page),
            web.get(f"/{token}/state", api.state),
            web.get(f"/{token}/picture", api.picture),
            web.get(f"/{token}/view", api.view),
            web.post(f"/{token}/act", api.act),
            # colcon's --symlink-install makes each of the page's files a link.
            web.static(f"/{token}/page", (PAGE / "index.html").resolve().parent),
        ]
    )
    return app


@web.middleware
async def _errors_as_text(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except SpinoError as error:
        raise web.HTTPConflict(text=str(error)) from error
    except ValidationError as error:
        raise web.HTTPBadRequest(text=f"{error.errors()[0]['msg']}.") from error
    except OSError as error:
        remedy = "check the folder's permissions and the free space"
        raise web.HTTPInsufficientStorage(text=f"{describe_error(error)}: {remedy}.") from error
