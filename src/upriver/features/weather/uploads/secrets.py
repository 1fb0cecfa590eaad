"""Finds weather stations' passwords in bytes of any format, and overwrites them."""

import re

import numpy as np

from upriver.decode.secrets import EmbeddedSecrets

UPLOAD_MARK = b"dateutc="

_UPLOAD = re.compile(
    rb"(?:[?&]|&amp;|\\u0026)dateutc=|dateutc=[^&\n]{0,40}(?:&|\\u0026)|updateweatherstation"
    rb"|(?:^|[?&\"])PASSKEY=|PASSKEY=\w*(?:&|\\u0026)|\bID=[^&\n]{0,40}&PASSWORD="
)
_UPLOAD_WORDS = (UPLOAD_MARK, b"updateweatherstation", b"PASSKEY=", b"PASSWORD=")
# A value ends at the next field, or else where a quote, a space or a separator ends the form.
_SECRET = re.compile(
    rb"(?:(?<![a-z0-9])|(?<=\\u0026))(?:password|passkey|mac)="
    rb"([^&\r\n\"\\]{0,200}(?=&)|[^&\s\"\\,;<]*)",
    re.I,
)
_LINE = re.compile(rb"[^\r\n]+")


def _mask(data: bytes) -> bytes:
    """Puts `x` over the secrets in each line that holds an upload. Nothing else moves."""
    if b"=" not in data:
        return data
    text = data.replace(b"\0", b"")  # UTF-16 is ASCII with zeros between
    if not any(word in text for word in _UPLOAD_WORDS):
        return data
    result = np.frombuffer(data, np.uint8).copy()
    places = np.flatnonzero(result) if len(text) < len(data) else None
    for line in _LINE.finditer(text):
        if _UPLOAD.search(line[0]):
            for secret in _SECRET.finditer(text, *line.span()):
                span = slice(*secret.span(1))
                result[span if places is None else places[span]] = ord("x")
    return result.tobytes()


STATION_SECRETS = EmbeddedSecrets("wunderground", UPLOAD_MARK, _mask)
