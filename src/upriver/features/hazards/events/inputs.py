"""Which records are hazard files, and what the rules say about each."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from hashlib import sha256
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.features.hazards.rules import FLOOD_KEYS, EruptionRule, HazardsRule
from upriver.model.commits import Json
from upriver.model.ids import record_number
from upriver.model.records import Record, Stream
from upriver.model.rules import Revision, Rule
from upriver.model.spans import ALWAYS
from upriver.model.times import format_time

LAYER, IMPACT = "layer", "impact"  # the kinds of product
EARTHQUAKE, FLOOD, ASH = "earthquake", "flood", "volcanic_ash"
HAZARD_OF_FORMAT = {
    "shakemap": EARTHQUAKE,
    "shakemap-corrected": EARTHQUAKE,
    "comcat": EARTHQUAKE,
    "flood": FLOOD,
    "ash": ASH,
}
DETAIL: Json = {"catalog": "comcat"}  # the settings of a file that lists grids, and is none


class LayerInput(NamedTuple):
    """All that a layer is made from."""

    stream: Stream
    record: Record  # the file's last part
    hazard: str
    settings: Json
    eruption: int = 0  # the rule that holds the form; one ash fall may be given with several

    @property
    def recipe(self) -> str:
        """A digest that changes whenever the layer would."""
        return digest(self.record.number, self.hazard, self.settings, self.eruption)


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def is_polled(url: str) -> bool:
    """Tells whether a record came from polling a feed."""
    return url.lower().startswith(("http://", "https://"))


def inputs_version(snapshot: Snapshot) -> object:
    """Returns a value that changes whenever the inputs may have, or None if there are none.

    It is quick to get.
    """
    records = snapshot.files_version(HAZARD_OF_FORMAT)
    return (snapshot.rules_version(), records) if records else None


def inputs(
    snapshot: Snapshot, rulebook: Rulebook, only: Collection[int] | None = None
) -> list[LayerInput]:
    """Lists the inputs of every hazard file, or of the streams in `only`."""
    eruptions = defaultdict(list)
    for entry in rulebook.of_kind(EruptionRule):
        eruptions[record_number(entry.rule.record[0])].append(entry)
    return [
        found
        for stream, format in snapshot.files_read_as(HAZARD_OF_FORMAT, only)
        for found in _inputs(snapshot, rulebook, snapshot.stream(stream), format, eruptions)
    ]


def files_to_check(snapshot: Snapshot) -> list[int]:
    """Lists the files that may need work.

    Polls that showed no flood are left out: they pile up by the hour, and no rule can change them.
    """
    dry = {stream for stream, url in snapshot.streams_without_products() if is_polled(url)}
    return [s for s, _ in snapshot.files_read_as(HAZARD_OF_FORMAT) if s not in dry]


def settings_for(
    rulebook: Rulebook, hazard: str, device: str | None = None, time: int | None = None
) -> list[Revision[HazardsRule]]:
    """Lists the `hazards` rules that apply, from the most general to the most specific."""
    chosen = [
        entry
        for entry in rulebook.of_kind(HazardsRule, device)
        if entry.rule.hazard in (None, hazard) and (time is None or entry.rule.span.holds(time))
    ]
    return sorted(
        chosen, key=lambda e: (bool(e.rule.device), bool(e.rule.hazard), e.rule.span != ALWAYS)
    )


def merged(rules: Collection[Revision[HazardsRule]], keys: Collection[str]) -> Json:
    """Returns the values that the rules give for these keys. A later rule overrides an earlier."""
    given = ((key, getattr(entry.rule, key)) for entry in rules for key in keys)
    return {key: value for key, value in given if value is not None}


def came_with_file(snapshot: Snapshot, rule: int) -> bool:
    """Tells whether a rule was first written by an ingest, from its options or its form."""
    return snapshot.commit(snapshot.revisions(rule)[0].commit).action == "ingest"


def withdraw_orphans(transaction: Transaction) -> None:
    """Withdraws the layers whose record or eruption the transaction has taken away."""
    if layers := [p for p in transaction.standing_products() if p.kind == LAYER]:
        sources = inputs(transaction, transaction.rules)
        ends = {(source.stream.id, source.eruption): source.record.number for source in sources}
        orphans = (p for p in layers if p.record > ends.get((p.stream, p.facts["eruption"]), 0))
        transaction.withdraw_products(orphans)


def _inputs(
    snapshot: Snapshot,
    rulebook: Rulebook,
    stream: Stream,
    format: str,
    eruptions: dict[int, list[Revision[EruptionRule]]],
) -> Iterator[LayerInput]:
    rules, hazard = rulebook.for_stream(stream), HAZARD_OF_FORMAT[format]
    records = [r for r in snapshot.records_of(stream.id) if r.number not in rules.excluded]
    if not records:
        return
    last = records[-1]
    zone = next((zone for span, zone in rules.zones if span == ALWAYS), rules.default_zone)
    settings: Json = {"timezone": zone} if zone else {}
    if format == "comcat":
        settings = DETAIL
    elif hazard == EARTHQUAKE:
        folders = PurePosixPath(unquote(urlsplit(last.url).path)).parts
        is_corrected = format == "shakemap-corrected" or "shakemaps-corrected" in folders
        settings["source_type"] = "corrected" if is_corrected else "initial"
    elif hazard == FLOOD:
        # A reply's own times stand still, or go back, as areas dry. The poll's time does not.
        arrival = format_time(rulebook.true_arrival(last))
        settings["time" if is_polled(last.url) else "received"] = arrival
        settings |= merged(settings_for(rulebook, FLOOD, stream.device), FLOOD_KEYS)
    elif forms := [(r, entry) for r in records for entry in eruptions.get(r.number, ())]:
        for record, entry in forms:
            keys = EruptionRule.model_fields.keys() - {*Rule.model_fields, "record"}
            form = entry.rule.model_dump(mode="json", include=keys, exclude_none=True)
            # A form describes the bytes that it was sent with, not a longer file sent later.
            end = record if record is last or came_with_file(snapshot, entry.id) else last
            yield LayerInput(stream, end, hazard, form, entry.id)
        return
    yield LayerInput(stream, last, hazard, {} if hazard == ASH else settings)
