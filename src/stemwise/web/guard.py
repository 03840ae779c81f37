"""Keeps other websites away from the page, and uploads within their limit."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 200 * 10**6
TOO_LARGE = f"The page takes files of up to {MAX_UPLOAD_BYTES // 10**6} MB. Use the command line for larger ones."
_OWN_NAMES = ("127.0.0.1", "localhost")
_RESPONSE_HEADERS = {
    # Inline scripts are blocked. Shiny's own are for spinners and a date picker, which the page does not use.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Any site that the user visits can send requests to loopback, under its own Host by rebinding its name."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(Headers(scope=scope))
        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send)


def _refusal(headers: Headers) -> PlainTextResponse | None:
    host = headers.get("host", "")
    if host.partition(":")[0] not in _OWN_NAMES or headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("stemwise answers only its own page, at 127.0.0.1 or localhost.", 403)
    if "transfer-encoding" in headers:
        return PlainTextResponse("An upload must state its length.", 411)
    if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        return PlainTextResponse(TOO_LARGE, 413)
    return None
