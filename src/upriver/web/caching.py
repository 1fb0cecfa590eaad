"""Entity tags, so that a client which has a file is not sent it again."""

import hashlib

from fastapi import Request, Response


def tag_of(content: bytes) -> str:
    return f'"{hashlib.sha256(content).hexdigest()[:32]}"'


def reply_unless_cached(request: Request, tag: str, content: bytes, media_type: str) -> Response:
    """Replies with the content, or with 304 if the client already has this tag."""
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    known = request.headers.get("if-none-match", "").replace("W/", "").split(",")
    if {tag.removeprefix("W/"), "*"} & set(map(str.strip, known)):
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=media_type, headers=headers)
