"""What `ingest` and `status` do about the files that hold a hazard."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upriver.api.base import Change, Verbs, store_of
from upriver.api.ingest.reports import Ingested
from upriver.correct.kinds import parse_rule
from upriver.decode.decoder import HEAD_BYTES
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events import work
from upriver.features.hazards.events.inputs import FLOOD, HAZARD_OF_FORMAT, LAYER, is_polled
from upriver.features.hazards.formats import FloodReply
from upriver.features.hazards.rules import EruptionRule
from upriver.model.commits import Commit
from upriver.model.products import Product
from upriver.model.records import Origin
from upriver.store import Store


@dataclass
class Refused:
    record: str
    file: str
    event: str | None  # if it gave a layer, and it is the analysis that failed
    error: str


@dataclass
class HazardStatus:
    refused: list[Refused]
    waiting: int  # conversions and analyses that `run` or `serve` would do


def is_news_each_time(path: Path, origin: Origin) -> bool:
    """A flood feed that is dry again gives the very bytes that it gave before the flood."""
    if not is_polled(origin.url):
        return False
    with path.open("rb") as file:
        return FloodReply.recognises(file.read(HEAD_BYTES))


def write_eruption(
    store: Store, commit: Commit, before: Rulebook, keys: Mapping[str, Any], change: Change
) -> None:
    """A form that is sent twice in a row is one rule."""
    body = parse_rule({"kind": "eruption", **keys}).body()
    earlier = list(before.of_kind(EruptionRule))
    if earlier and earlier[-1].rule.body() == body:
        change.unchanged.append(earlier[-1].id)
    else:
        change.added.append(store.history.write_rule(commit, body))


def make_products(verbs: Verbs, result: Ingested, eruption: int | None, *, analyse: bool) -> None:
    """Notes each file's event, or why it was refused, in its report."""
    store = store_of(verbs)
    if not (reports := [report for report in result.files if report.format in HAZARD_OF_FORMAT]):
        return
    with store.reading():
        streams = [store.journal.record(report.record).stream for report in reports]
    done = work.finish(store, verbs.author, verbs.progress, streams, analyse=analyse)
    result.warnings += work.causes([each for each in done if each.product.parent])
    with store.reading():
        for report, stream in zip(reports, streams, strict=True):
            for layer in store.products.standing(stream):
                if layer.kind == LAYER and eruption in (None, layer.facts["eruption"]):
                    report.event = layer.event if layer.facts.get("important") else None
                    report.error = layer.error and f"{report.file}: {layer.error}"


def hazard_status(store: Store) -> HazardStatus:
    return HazardStatus(refused_files(store), len(work.waiting(store)))


def refused_files(store: Store) -> list[Refused]:
    """Without those that a sound delivery to the same place has made good."""
    journal, refusals = store.journal, work.refusals(store)
    sound = (
        [p for p in store.products.standing() if p.kind == LAYER and p.event] if refusals else []
    )

    def is_made_good(refusal: Product) -> bool:
        url = journal.record(refusal.record).url
        is_feed = refusal.facts.get("hazard") == FLOOD and is_polled(url)
        later = [p for p in sound if p.record > refusal.record and refusal.kind == LAYER]
        if any(p.stream == refusal.stream for p in later):  # The rest of the file has come.
            return True
        # One path may take many events in turn, unless it names this one.
        return any(
            journal.record(p.record).url == url for p in later if is_feed or f"/{p.event}/" in url
        )

    return [
        Refused(journal.record(p.record).id, journal.stream(p.stream).name, p.event, p.error or "")
        for p in refusals
        if not is_made_good(p)
    ]
