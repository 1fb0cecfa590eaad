"""Passwords that senders put inside their data. They are removed before anything is stored."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from upriver import registries
from upriver.decode import formats
from upriver.model.registry import Hooks


class EmbeddedSecrets(NamedTuple):
    """A format whose messages hold passwords, and can turn up in data of any other format."""

    format: str  # Its decoder's `without_secrets` cuts them out.
    mark: bytes  # Every such message has these bytes.
    mask: Callable[[bytes], bytes]  # overwrites them in any data, and moves nothing


@cache
def embedded_secrets() -> tuple[EmbeddedSecrets, ...]:
    """Lists every kind that is registered."""
    return tuple(Hooks[EmbeddedSecrets](registries.EMBEDDED_SECRETS))


def masked(data: bytes) -> bytes:
    """Overwrites the passwords in data of any format. No other byte changes or moves."""
    for kind in embedded_secrets():
        data = kind.mask(data)
    return data


def stripped(lines: bytes) -> bytes:
    """Cuts the passwords out of whole lines of text, and masks any that remain."""
    for kind in embedded_secrets():
        lines = formats.decoder_for(kind.format).without_secrets(lines)
    return masked(lines)
