"""How a signed-in browser follows a link: it gets a page that asks for a pass, and comes again."""

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response
from starlette.types import Message, Send

from upriver.web.access.sessions import STATIC, pass_cookie

_PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>Upriver</title>
<link rel="icon" href="{STATIC}logo.svg">
<script src="{STATIC}opening.js"></script>
<p>This page has not opened yet. It needs JavaScript. <a href="/">Go to the overview</a>.</p>
"""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "img-src 'self'; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    # "Save link as" runs no script, and must not save this under the name of a data file.
    "Content-Disposition": 'inline; filename="not-opened.html"',
}


def opening_page() -> Response:
    """Returns the page that stands in for any other until the browser has a pass."""
    return HTMLResponse(_PAGE, headers=_HEADERS)


def dropping_pass(browser: HTTPConnection, send: Send) -> Send:
    """Makes a reply take the used pass out of the browser."""

    async def send_without(message: Message) -> None:
        if message["type"] == "http.response.start":
            dropped = f"{pass_cookie(browser)}=; Max-Age=0; Path=/; SameSite=lax"
            MutableHeaders(scope=message).append("Set-Cookie", dropped)
        await send(message)

    return send_without
