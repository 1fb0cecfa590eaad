"""Finds the collector for a URL."""

import re
from typing import Any

from upriver import registries
from upriver.collect.collector import Collector
from upriver.model.errors import InputError, nearest
from upriver.model.registry import Registry

TRANSPORTS = Registry[type[Collector[Any]]](registries.COLLECTORS)


def collector_for(url: str) -> type[Collector[Any]]:
    url = re.sub(r"^(?=[\w.-]+@[\w.-]+:)", "git+ssh://", url)  # as in git@example.org:lake.git
    known = f"; the schemes are {', '.join(TRANSPORTS)}"
    if not (start := re.match(r"([a-z][a-z0-9+._-]*)://", url.lower())):
        raise InputError(f"`url` must start with a scheme, as in tcp://127.0.0.1:10110{known}")
    scheme = start[1]
    if scheme not in TRANSPORTS:
        raise InputError(
            f"`url` has the unknown scheme {scheme!r}{nearest(scheme, TRANSPORTS)}{known}"
        )
    return TRANSPORTS[scheme]
