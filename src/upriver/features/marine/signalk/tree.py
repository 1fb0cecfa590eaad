"""Signal K's full model, or one branch of it."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from upriver.features.marine.deltas import is_plain, json_values, source_reference
from upriver.features.marine.signalk.identity import SPECIFICATION
from upriver.features.marine.signalk.state import Latest
from upriver.model.errors import NotFoundError
from upriver.model.readings import Track
from upriver.model.times import MINUTE, format_time

Node = dict[str, Any]

_DEEPEST_PATH = 32
# AIS carries two things that the schema forbids: coast stations as vessels, and mistyped numbers.
_COAST_STATION = "vessels.urn:mrn:imo:mmsi:00"
_IMO_NUMBER = re.compile(r"IMO \d{7}")


class Branch(NamedTuple):
    """The keys from the root, and which tracks must be read to answer for them."""

    keys: list[str]

    @classmethod
    def at(cls, path: str, own: str) -> "Branch":
        keys = [key for key in path.split("/") if key]
        if keys[:2] == ["vessels", "self"]:
            keys[1] = own.partition(".")[2]
        return cls(keys)

    def has_context(self, context: str) -> bool:
        if len(self.keys) < 2 and context.startswith(_COAST_STATION):
            return False
        return self._is_about_all() or _on_one_line(self.keys[:2], context.split(".", 1))

    def has_track(self, track: Track) -> bool:
        return self._is_about_all() or _on_one_line(self.keys[2:], track.channel.split("."))

    def of(self, tree: Node) -> Any:
        node: Any = tree
        for key in self.keys:
            if not isinstance(node, dict) or key not in node:
                raise NotFoundError(f"there is nothing at {'/'.join(self.keys)}")
            node = node[key]
        return node

    def _is_about_all(self) -> bool:
        return self.keys[:1] == ["sources"]


def build_tree(values: Iterable[Latest], own: str, contexts: Iterable[str]) -> Node:
    tree: Node = {"version": SPECIFICATION, "self": own, "vessels": {}, "sources": {}}
    paths = defaultdict[tuple[str, str], list[Latest]](list)
    for latest in values:
        paths[latest.value.track[:2]].append(latest)
        _add_source(tree["sources"], latest)
    for context in {own, *contexts, *(context for context, _ in paths)}:
        group, name = context.split(".", 1)
        tree.setdefault(group, {})[name] = _identifiers(name)
    # A parent comes before its children, which then join its node.
    for (context, path), sources in sorted(paths.items()):
        keys = [*context.split(".", 1), *path.split(".")]
        leaf = _leaf(sources)
        node = leaf["value"] if is_plain(path) else leaf
        if path == "registrations.imo" and not _IMO_NUMBER.fullmatch(str(node)):
            continue
        if node is not None and len(keys) <= _DEEPEST_PATH:
            _place(tree, keys, node)
    return tree


def _leaf(sources: list[Latest]) -> Node:
    """The newest value leads. One dated ahead of the clock does so only until another arrives."""
    ordered = sorted(sources, key=lambda it: (it.value.rows.time[0], it.value.rows.record[0]))
    horizon = time.time_ns() + MINUTE
    newest = max(sum(it.value.rows.time[0] < horizon for it in ordered) - 1, 0)
    ordered[newest:] = sorted(ordered[newest:], key=lambda it: it.value.rows.record[0])
    values: Node = {}
    for fresh, _ in ordered:
        source = source_reference(fresh.track, fresh.stream)
        values[source] = {
            "value": json.loads(json_values(fresh.rows)[0]),
            "timestamp": format_time(int(fresh.rows.time[0])),
        } | ({"uuid": uuid} if (uuid := fresh.record_ids[0]) else {})
    leaf: Node = values[source] | {"$source": source, "meta": ordered[-1].meta}
    return leaf | {"values": values} if len(values) > 1 else leaf


def _place(node: Node, keys: Sequence[str], leaf: object) -> None:
    """It displaces nothing that is already there."""
    for key in keys[:-1]:
        node = node.setdefault(key, {})
        if not isinstance(node, dict):
            return
    node.setdefault(keys[-1], leaf)


def _add_source(sources: Node, latest: Latest) -> None:
    stream = latest.value.stream
    label, _, instrument = source_reference(latest.value.track, stream).partition(".")
    about = {"label": label} | ({"type": stream.format.upper()} if stream and stream.format else {})
    source = sources.setdefault(label, about)
    if instrument:
        source.setdefault(instrument, {})


def _identifiers(name: str) -> Node:
    if name.startswith("urn:mrn:imo:mmsi:"):
        return {"mmsi": name.rpartition(":")[2]}
    return {"uuid" if name.startswith("urn:") else "url": name}


def _on_one_line(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether one leads to the other."""
    return all(a == b for a, b in zip(first, second, strict=False))
