"""Settles what a channel's values mean at each time, from the weakest evidence to the strongest."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise, starmap

from upriver.correct.channel_units import ChannelUnits
from upriver.correct.counter import Counter
from upriver.correct.deployment import Placement
from upriver.correct.derivation import DerivingStep
from upriver.decode.formats import FORMATS
from upriver.engine.approvals.meanings import with_approved_label, with_approved_meanings
from upriver.engine.meaning import unconverted
from upriver.engine.meaning.units import Series, UnitBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.model import names, periods
from upriver.model.descriptions import ChannelRule
from upriver.model.expressions import Reference
from upriver.model.graphs import inputs_first
from upriver.model.headings import ColumnHeading, StreamReading
from upriver.model.meaning import Evidence, Kind, Meaning, Traits
from upriver.model.periods import Periods
from upriver.model.readings import Level, Track
from upriver.model.rules import SeriesRule
from upriver.model.spans import BEGINNING, END, Span, union
from upriver.store import Store
from upriver.store.headings import Statement


class MeaningBook:
    """The units, kinds and instruments of every channel at one commit."""

    def __init__(self, store: Store, rulebook: Rulebook, as_of: int | None, format: int) -> None:
        self._store, self._rulebook, self._as_of, self._format = store, rulebook, as_of, format
        self._book = UnitBook(store, rulebook, as_of)
        self._readings: dict[int, StreamReading] = {}
        self._latest_first: dict[Series, list[ColumnHeading]] = {}
        self._units: dict[Series, ChannelUnits] = {}
        self._meanings: dict[tuple[Track, Level], Periods[Meaning]] = {}

    @property
    def device_count(self) -> int:
        """How many devices it has looked at."""
        return self._book.device_count

    def latest_first(self, series: Series) -> list[ColumnHeading]:
        """Lists a series' headings, beginning with the stream whose readings end last.

        It leaves out the streams that only repeat what a later one says.
        """
        if series not in self._latest_first:
            tracks, stored = [*self._book.sources(series).values()], self._store.headings
            streams = stored.latest_streams(tracks, self._as_of, live_first=self._format > 1)
            self._latest_first[series] = self.in_streams(tracks, streams)
        return self._latest_first[series]

    def in_streams(self, tracks: list[int], streams: set[int]) -> list[ColumnHeading]:
        """Lists some tracks' headings in some streams, the latest first."""
        self._load_readings(streams)
        headings = self._store.headings.among(tracks, streams, self._as_of)
        headings.reverse()  # Within a stream, the last heading comes first.
        return sorted(headings, key=lambda heading: (self._recency(heading.stream), heading.track))

    def _load_readings(self, streams: set[int]) -> None:
        if new := streams - self._readings.keys():
            unread = dict.fromkeys(new, StreamReading("", [], Span(0, 0), False))
            self._readings |= unread | self._store.headings.readings(new, self._as_of)

    def _recency(self, stream: int) -> tuple[int, int]:
        reading = self._readings[stream]
        if reading.is_live and self._format > 1:
            return -END, -stream
        return -reading.span.stop, stream

    def units(self, series: Series) -> ChannelUnits:
        if series not in self._units:
            written = [heading.unit for heading in self.latest_first(series)]
            if self._format > 1 and (units := self._book.units(series)).is_converted:
                units = units.in_spelling(written)
            else:
                units = unconverted.units_as_written(written, self._naming_units(series))
                if self._format > 1 and units.mixed["corrected"]:
                    units.unit = " or ".join(units.mixed["corrected"])
            approved = self._store.approvals.of(series.device, self._as_of).series(series.channel)
            self._units[series] = with_approved_label(units, approved)
        return self._units[series]

    def meanings(self, track: Track, level: Level) -> Periods[Meaning]:
        """Returns what a track's values mean, through all time."""
        if (track, level) not in self._meanings:
            settle = self._settle if self._format > 1 else self._settle_format_1
            for each in inputs_first(track, self._unsettled_inputs, set()):
                wanted = level if each == track else "corrected"
                approvals = self._store.approvals.of(each.device, self._as_of)
                kept = approvals.meanings(*each[1:]) if wanted == "corrected" else []
                self._meanings[each, wanted] = with_approved_meanings(settle(each, wanted), kept)
        return self._meanings[track, level]

    def unapproved(self, track: Track) -> Periods[Meaning]:
        """Returns what a track's values would mean without its approvals."""
        self.meanings(track, "corrected")  # It settles the inputs.
        return self._settle(track, "corrected")

    def _settle(self, track: Track, level: Level) -> Periods[Meaning]:
        series, rules = Series(*track[:2]), self._rules(track)
        units, known_as = self.units(series), self._rulebook.names_of(series)
        unit = units.at(level)
        suggested = Meaning(unit, unit_from=units.evidence.get(level))
        for name in reversed(known_as):
            suggested = suggested.told(names.traits_of_name(name, unit), Evidence.NAME)
        suggested = suggested.told(names.traits_of_unit(unit), Evidence.UNIT)

        found = [
            (span, _as_stated(suggested, stated, known_as)) for span, stated in self._stated(track)
        ]
        self._follow_instruments(track, found)
        for formula, lead, source in self._leads(track) if level == "corrected" else ():
            given = self._meanings.get((source, "corrected"), [])
            for span, meaning in periods.during(given, formula.span):
                for part, own in periods.during(found, span):
                    derived = formula.meaning_from(own, lead, meaning)
                    periods.overwrite(found, part, derived)
        for span, change in _ruled(rules, level):
            for part, own in periods.during(found, span):
                periods.overwrite(found, part, change(own))
        return periods.merged(found)

    def placements(self, track: Track) -> list[Placement]:
        """Lists the instruments' tracks that give a site's track its readings, in time order."""
        return self._book.placements(track).get(track, [])

    def last_instrument(self, track: Track) -> str | None:
        """Returns the serial number behind the latest values of a site's track."""
        if self.latest_first(Series(*track[:2])):  # It has readings of its own.
            return self.meanings(track, "corrected")[-1][1].instrument
        last = max(self.placements(track), key=lambda placement: placement.spans[-1])
        given = periods.during(self.meanings(last.instrument, "corrected"), last.spans[-1])
        return given[-1][1].instrument

    def _follow_instruments(self, track: Track, found: Periods[Meaning]) -> None:
        """Gives a site's periods their instruments' meanings. Between them, the last holds."""
        parts = sorted((span, p.instrument) for p in self.placements(track) for span in p.spans)
        starts = [BEGINNING, *(span.start for span, _ in parts[1:]), END]
        has_own = parts and self.latest_first(Series(*track[:2]))
        as_deployed = cache(_as_deployed)
        for (span, instrument), wide in zip(parts, starmap(Span, pairwise(starts)), strict=False):
            for part, given in periods.during(
                self._meanings.get((instrument, "corrected"), []), span
            ):
                if not has_own:
                    part = part._replace(start=wide.start) if part.start == span.start else part
                    part = part._replace(stop=wide.stop) if part.stop == span.stop else part
                for each, own in periods.during(found, part):
                    periods.overwrite(found, each, as_deployed(own, given))

    def _settle_format_1(self, track: Track, level: Level) -> Periods[Meaning]:
        series = Series(*track[:2])
        units, headings = self.units(series), self.latest_first(series)
        formats = {self._readings[heading.stream].format for heading in headings}
        by_format = any(FORMATS[name].ends_interval for name in formats if name in FORMATS)
        rules = [entry.rule for entry in self._rulebook.for_series(series, only=_bears_on_meaning)]
        ends, leads = unconverted.ended_intervals(rules, by_format)
        for _, lead, source in self._leads(track):
            if lead in leads and source.device == track.device:
                given = self._meanings.get((source, "corrected"), [])
                ends |= any(meaning.stamp == "end" for _, meaning in given)
        first_rules = self._rules(self._track(series))
        return periods.always(
            Meaning(
                units.at(level),
                stamp="end" if ends else "instant",
                is_direction=unconverted.was_direction(track.channel, units.unit, first_rules),
                is_signed=False,
                instrument=next((h.serial for h in headings if h.serial), None),
            )
        )

    def _stated(self, track: Track) -> Periods[Statement | None]:
        """Returns what a track's streams state at each time. Between streams, the last holds."""
        number = self._book.sources(track).get(track.source)
        known = self._store.headings.statements(number, self._as_of) if number else []
        if any(one.overlaps(other) for (one, _), (other, _) in pairwise(known)):
            known = self._stream_by_stream(track)
        starts = [BEGINNING, *(span.start for span, _ in known[1:]), END]
        filled = [(Span(*starts[n : n + 2]), stated) for n, (_, stated) in enumerate(known)]
        return periods.merged(filled or periods.always(None))

    def _stream_by_stream(self, track: Track) -> list[tuple[Span, Statement]]:
        """Lists what holds where streams that state different things overlap.

        A live stream has no known end, so a file counts before it wherever the file has readings.
        """
        by_stream = defaultdict(list)
        every = self._book.headings(Series(*track[:2])).get(track.source, ())
        self._load_readings({heading.stream for heading in every})
        for heading in (heading for heading in every if not heading.is_relayed):
            by_stream[heading.stream].append(heading)
        spans: dict[tuple[bool, Statement], list[Span]] = defaultdict(list)
        for stream, headings in by_stream.items():
            reading = self._readings[stream]
            in_time = sorted(headings, key=lambda heading: heading.time)
            whole = Span(in_time[0].time) if reading.is_live else reading.span
            edges = [whole.start, *(heading.time for heading in in_time[1:]), whole.stop]
            for heading, edge in zip(in_time, pairwise(edges), strict=True):
                stated = reading.format, heading.traits, heading.serial
                spans[not reading.is_live, stated].append(Span(*edge))

        found: Periods[Statement | None] = periods.always(None)
        # What a vessel says later replaces what it has said, from that row's time on.
        for heading in sorted((h for h in every if h.is_relayed), key=lambda h: h.record):
            stated = self._readings[heading.stream].format, heading.traits, heading.serial
            periods.overwrite(found, Span(heading.time), stated)
        parts = [(key, span) for key, each in spans.items() for span in union(each)]
        for (_, stated), span in sorted(parts, key=lambda part: (part[0][0], part[1])):
            periods.overwrite(found, span, stated)
        return [(span, stated) for span, stated in found if stated]

    def _leads(self, track: Track) -> Iterator[tuple[DerivingStep, Reference, Track]]:
        """Yields each formula that derives a track, with the input whose meaning it follows."""
        for rule in self._rules(track):
            if not isinstance(rule, DerivingStep):
                continue
            inputs = {name: self._book.input_of(track, name) for name in rule.references}
            if self._format == 1:
                leads = [*inputs][:1]
            else:
                leads = rule.leads(frozenset()) if all(inputs.values()) else []
                leads.sort(key=lambda name: not self._exists(inputs[name] or track))
            if leads and (series := inputs[leads[0]]):
                yield rule, leads[0], self._track(series, track.source)

    def _unsettled_inputs(self, track: Track) -> list[Track]:
        inputs = [source for _, _, source in self._leads(track)]
        inputs += [placement.instrument for placement in self.placements(track)]
        return [source for source in inputs if (source, "corrected") not in self._meanings]

    def _exists(self, series: Series) -> bool:
        is_derived = any(isinstance(rule, DerivingStep) for rule in self._rules(series))
        return is_derived or bool(self.latest_first(series) or self._book.placements(series))

    def _track(self, series: Series, source: str | None = None) -> Track:
        """Returns a series' track from a source, or else its first."""
        fed = {heading.track for heading in self.latest_first(series)}
        sources = [name for name, number in self._book.sources(series).items() if number in fed]
        sources += [track.source for track in self._book.placements(series)]
        return series._replace(source=source if source in sources else min(sources, default=""))

    def _naming_units(self, series: Series) -> list[SeriesRule]:
        found = self._rulebook.for_track(self._track(series), only=lambda r: getattr(r, "unit", ""))
        return [entry.rule for entry in found]

    def _rules(self, track: Track) -> list[SeriesRule]:
        rules = [entry.rule for entry in self._rulebook.for_track(track, only=_bears_on_meaning)]
        if instruments := {placement.instrument for placement in self.placements(track)}:
            leaves = self._rulebook.leaves_to
            return [rule for rule in rules if not all(leaves(rule, each) for each in instruments)]
        return rules


def _bears_on_meaning(rule: SeriesRule) -> bool:
    return isinstance(rule, ChannelRule | Counter | DerivingStep)


def _as_stated(meaning: Meaning, stated: Statement | None, known_as: list[str]) -> Meaning:
    if stated is None:
        return meaning
    format, traits, serial = stated
    decoder = FORMATS.get(format)
    said = [*map(names.traits_of_code, known_as)]
    if decoder:
        said += [*map(decoder.traits, known_as)]
        said += [Traits(stamp="end")] if decoder.ends_interval else []
    for each in filter(None, [*said, traits]):
        meaning = meaning.told(each, Evidence.FORMAT)
    return replace(meaning, instrument=serial or None)


def _as_deployed(own: Meaning, given: Meaning) -> Meaning:
    """Returns a site's meaning. Its own name and unit settle only what the instrument's do not."""
    meaning = replace(own, instrument=given.instrument, input_circle=given.input_circle)
    if given.kind_from != Evidence.DEFAULT:
        meaning = meaning.told(Traits(given.kind, is_spread=given.is_spread), given.kind_from)
    if given.kind_from != Evidence.DEFAULT or given.stamp != "instant":
        meaning = replace(meaning, stamp=given.stamp)
    if given.direction_from != Evidence.DEFAULT:
        traits = Traits(is_direction=given.is_direction, is_signed=given.is_signed)
        meaning = meaning.told(traits, given.direction_from)
    return meaning


def _ruled(
    rules: list[SeriesRule], level: Level
) -> Iterator[tuple[Span, Callable[[Meaning], Meaning]]]:
    """Yields what rules do to a meaning in each range, in the order in which they do it."""

    def telling(traits: Traits) -> Callable[[Meaning], Meaning]:
        return lambda meaning: meaning.told(traits, Evidence.RULE)

    described = [rule for rule in rules if isinstance(rule, ChannelRule)]
    for rule in described:
        yield rule.span, telling(Traits(rule.value_kind, is_direction=rule.angle))
        if rule.value_kind:
            yield rule.span, _with_usual_stamp
    for counter in rules if level == "corrected" else ():
        if isinstance(counter, Counter):
            yield counter.span, telling(Traits(Kind.TOTAL, "end"))
    for rule in described:
        if rule.ends_interval is not None:
            yield rule.span, telling(Traits(stamp="end")) if rule.ends_interval else _not_ending


def _with_usual_stamp(meaning: Meaning) -> Meaning:
    if not meaning.kind.sums_up_interval:
        return replace(meaning, stamp="instant")
    return replace(meaning, stamp="end") if meaning.stamp == "instant" else meaning


def _not_ending(meaning: Meaning) -> Meaning:
    return replace(meaning, stamp="start" if meaning.kind.sums_up_interval else "instant")
