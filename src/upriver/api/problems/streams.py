"""The problems of files and feeds: bytes that are stored, and gave no readings or products."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from upriver.api.ingest.reports import FileReport, describe_stream
from upriver.api.problems.problem import OpenProblem, ProblemSurvey
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import StreamState
from upriver.engine.streams.unread_feeds import unread_feeds
from upriver.model.products import Refused
from upriver.model.records import BY_HAND, Stream
from upriver.model.times import DAY, format_time
from upriver.model.wording import plural

_FORGOTTEN_AFTER = 7 * DAY  # a feed's last message


@dataclass
class UnreadStream:
    """A file or a feed of which all or some gave no readings."""

    device: str
    report: FileReport


def refused_files(snapshot: Snapshot) -> list[Refused]:
    """Lists the files that should have given a product and did not."""
    return [refused for maker in PRODUCT_MAKERS for refused in maker.refused(snapshot)]


def failed_streams(snapshot: Snapshot) -> list[Stream]:
    """Lists the streams whose decoding stopped with an error."""
    streams = (snapshot.stream(decoding.stream) for decoding in snapshot.failed_decodings())
    return [stream for stream in streams if stream.last_record]


def partly_read(
    snapshot: Snapshot, streams: Iterable[int | None]
) -> list[tuple[Stream, FileReport]]:
    """Reports on those of some streams in which lines or cells were skipped."""
    chosen = map(snapshot.stream, sorted(set(snapshot.troubled_streams()).intersection(streams)))
    reports = ((s, describe_stream(snapshot, s)) for s in chosen if s.last_record)
    return [(stream, report) for stream, report in reports if report.skipped]


def unread(survey: ProblemSurvey) -> list[OpenProblem]:
    """Finds the files and feeds that are stored, but cannot be read."""
    snapshot = survey.snapshot

    def problem(stream: Stream) -> OpenProblem:
        report = describe_stream(snapshot, stream)
        summary = f"{_name(stream)} of {stream.device} is stored, but cannot be read"
        found = _about(stream, report, "unread", "Not read", summary)
        found.level, found.details["error"] = "alarm", report.details and asdict(report.details)
        found.since = format_time(snapshot.record(stream.last_record).arrival)
        return found

    failed = survey.kept("failed streams", snapshot.number, lambda: failed_streams(snapshot))
    return survey.kept("unread", (survey.revision, *failed), lambda: [*map(problem, failed)])


def refused(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the files that gave no product."""
    snapshot = survey.snapshot
    for file in survey.kept("refused", survey.revision, lambda: refused_files(snapshot)):
        stream = snapshot.stream(snapshot.record(file.record).stream)
        yield OpenProblem(
            "refused",
            file.record,
            "alarm",
            "Refused",
            f"{file.file} is stored, but was refused",
            device=stream.device,
            collector=None if stream.collector in BY_HAND else stream.collector,
            details=vars(file),
            came_by_hand=stream.collector in BY_HAND,
        )


def skipped(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds skipped lines in the files and feeds that devices' latest rows came from."""
    snapshot = survey.snapshot
    latest = (facts.stream for facts in survey.fleet.devices.values())
    for stream, report in survey.kept(
        "skipped", snapshot.number, lambda: partly_read(snapshot, latest)
    ):
        count = sum(each.count for each in report.skipped)
        summary = f"{_name(stream)} of {stream.device} has {plural(count, 'skipped line')}"
        # With the causes, so that an acknowledgement does not cover a new one.
        causes = sorted((each.details or each).cause for each in report.skipped)
        digest = zlib.crc32(repr(causes).encode(errors="replace"))
        if is_ongoing := _is_losing_new_rows(snapshot, stream):
            summary = f"The newest rows of {_name(stream)} of {stream.device} are being skipped"
        suffix = f"/{digest:08x}" + "/newest" * is_ongoing
        problem = _about(stream, report, "skipped", "Skipped", summary, suffix)
        problem.level = "warning" if is_ongoing else "notice"
        problem.details["is_ongoing"] = is_ongoing
        problem.details["skipped"] = [
            {
                "cause": each.cause,
                "count": each.count,
                "details": each.details and asdict(each.details),
            }
            for each in report.skipped
        ]
        yield problem


def _is_losing_new_rows(snapshot: Snapshot, stream: Stream) -> bool:
    """Tells whether a collected file has grown, and its last whole row was skipped."""
    if stream.collector in BY_HAND or not (decoding := snapshot.decoding(stream.id)):
        return False
    state = StreamState(**decoding.progress)
    if decoding.error or state.last_lost_row <= state.last_read_row:
        return False
    # A file that came whole may just end in a row of totals.
    return snapshot.first_record(stream.id).number != stream.last_record


def no_readings(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the feeds, and the topics, whose messages arrive and give nothing."""
    snapshot = survey.snapshot
    for feed in survey.kept("unread feeds", snapshot.number, lambda: [*unread_feeds(snapshot)]):
        stream, lapses = feed.stream, feed.last + _FORGOTTEN_AFTER
        collector, topic = stream.collector, stream.context.topic
        subject = f"{collector}/{topic}" if topic else collector
        own = (facts for facts in survey.fleet.devices.values() if facts.collector == collector)
        if survey.now > lapses or (not topic and any(facts.last >= feed.since for facts in own)):
            continue  # It is long gone, or another of its connections gives readings.
        if not feed.is_certain:
            survey.undecided.add(f"no_readings:{subject}")
            continue
        record = snapshot.record(stream.last_record).id
        yield OpenProblem(
            "no_readings",
            subject,
            "alarm",
            "No readings",
            f"Messages reach {collector}{f' on {topic}' if topic else ''}, but give no readings",
            since=format_time(feed.since),
            device=stream.device,
            collector=collector,
            details={"record": record, "error": feed.cause and asdict(feed.cause)},
            page=f"/records/{record}",
            lapses=format_time(lapses),
        )


def _name(stream: Stream) -> str:
    """Names a file, or a feed. A feed's own name is its URL, which is not for sending on."""
    return stream.collector if stream.format else stream.name


def _about(
    stream: Stream, report: FileReport, kind: str, label: str, summary: str, suffix: str = ""
) -> OpenProblem:
    by_hand = stream.collector in BY_HAND
    return OpenProblem(
        kind,
        f"{stream.device}/{_name(stream)}{suffix}",
        "notice",
        label,
        summary,
        device=stream.device,
        collector=None if by_hand else stream.collector,
        details={"file": report.file, "record": report.record},
        page=f"/records/{report.record}",
        came_by_hand=by_hand,
    )
