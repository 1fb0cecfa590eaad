"""Replies about files, logs and conflicts, each with its wording for the pages."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, Self

from fastapi import Request

from upriver.api.conflicts.settling import Settled
from upriver.api.ingest.notes import UNREAD_NOTES
from upriver.api.ingest.reports import FileReport, Ingested
from upriver.api.rules.importing import Imported, Untranslated
from upriver.model.errors import ErrorDetails, details_of
from upriver.model.wording import plural
from upriver.web.api.routing import ExplainingRoute
from upriver.web.file_words import Question, extent, question
from upriver.web.refusals import Refusal
from upriver.web.wording import ChangeWording, EffectWording, sentence, word_change

FileOutcome = Literal["question", "unread", "left out", "ready", "known"]
FORMATS_OF_LOGS = (None, "csv", "json", "xlsx", "xls", "ods", "spreadsheetml")


class AskingRoute(ExplainingRoute):
    """A route whose refusals a page puts as questions."""

    def add_wording(self, request: Request, refusal: Refusal) -> None:
        sent = refusal.facts.get("details")
        details = ErrorDetails(**sent) if isinstance(sent, dict) else ErrorDetails(refusal.detail)
        asked = question(replace(details, file=None))
        refusal.facts |= {"wording": question(details).text, "question": asdict(asked)}


@dataclass
class FileWording:
    """What became of one file, in words."""

    outcome: FileOutcome
    problem: Question | None
    skipped: list[Question]
    may_be_log: bool  # It has no maker's format, so `/rules/import` might take it.

    @classmethod
    def of(cls, report: FileReport) -> Self:
        problem = question(replace(report.details, file=None)) if report.details else None
        outcome: FileOutcome
        if problem:
            outcome = "question" if problem.settings else "unread"
        elif report.is_left_out:
            outcome = "left out"
        else:
            has_changes = report.counts.has_changes if report.counts else report.readings
            outcome = "ready" if has_changes or (report.new_bytes and not report.first) else "known"
        skipped = []
        for each in report.skipped:
            asked = question(each.details or each.cause)
            where = f"{each.count:,} skipped, the first at line {each.positions[0]}"
            skipped.append(replace(asked, text=f"{where}. {asked.text}"))
        return cls(outcome, problem, skipped, report.format in FORMATS_OF_LOGS)


@dataclass
class FilesWording(ChangeWording):
    """A change of files in words."""

    action: str  # for the button that makes it
    title: str  # once it is made
    files: list[FileWording]
    questions: list[Question]  # the warnings
    has_conflicts: bool


@dataclass
class WordedFiles(Ingested):
    """What became of some files, or on a dry run what would."""

    wording: FilesWording = field(kw_only=True)
    # In a dry run, for each file that was sent: its kind, if `/rules/import` takes it.
    logs: list[str | None] = field(default_factory=list)

    @classmethod
    def of(cls, result: Ingested, logs: Sequence[str | None] = ()) -> Self:
        errors = {report.error for report in result.files}
        warnings = [details_of(each) for each in result.warnings if each not in errors]
        asked = [question(each) for each in warnings if each.code != UNREAD_NOTES]
        files = [*map(FileWording.of, result.files)]
        unread = (
            f"{r.file} is not read. {f.problem.text}"
            for r, f in zip(result.files, files, strict=True)
            if f.problem
        )
        usual = word_change(replace(result, warnings=[]))
        usual.warnings += [*unread, *(each.text for each in asked)]
        usual.headline, usual.more_effects = _headline(result), None
        usual.remark = None if result.summary else "It is already read that way."
        usual.effects = [_effect(report) for report in result.files]
        wording = FilesWording(
            **vars(usual),
            action=_action(result),
            title=_title(result),
            files=files,
            questions=asked,
            has_conflicts=any(each.code == "conflict" for each in warnings),
        )
        # Their advice names commands, which a sender of forms has no use for.
        plain = replace(result, warnings=[details_of(w).statement() for w in result.warnings])
        return cls(**vars(plain), wording=wording, logs=[*logs])


@dataclass
class ImportWording(ChangeWording):
    """An import in words."""

    entries: str
    rules: str
    untranslated: list[Question]
    questions: list[Question]  # the warnings


@dataclass
class WordedImport(Imported):
    """What an import did, or on a dry run what it would do."""

    wording: ImportWording = field(kw_only=True)

    @classmethod
    def of(cls, result: Imported) -> Self:
        usual, entries = word_change(result), f"{result.imported:,} of {result.entries:,}"
        read = sentence(f"{result.kind}: {entries} entries can be read")
        usual.remark = " ".join(filter(None, (read, usual.remark)))
        untranslated = [*map(_left_out, result.untranslated)]
        usual.warnings[:0] = [each.text for each in untranslated]
        of_effects = word_change(replace(result, warnings=[])).warnings
        done = {"added": result.added, "changed": result.revised, "revoked": result.revoked}
        done["already in force"] = result.unchanged
        wording = ImportWording(
            **vars(usual),
            entries=entries,
            rules=", ".join(f"{len(ids):,} {verb}" for verb, ids in done.items() if ids) or "none",
            untranslated=untranslated,
            questions=[*map(question, [*of_effects, *result.warnings])],
        )
        return cls(**vars(result), wording=wording)


@dataclass
class WordedSettled(Settled):
    """What settling a run of conflicts did, or on a dry run what it would do."""

    wording: ChangeWording = field(kw_only=True)

    @classmethod
    def of(cls, result: Settled) -> Self:
        wording, before, after = (
            word_change(result),
            result.conflicts_before,
            result.conflicts_after,
        )
        wording.remark = wording.headline
        if result.moved:  # Compared time by time, every value would seem to change.
            wording.remark, wording.effects, wording.more_effects = None, [], None
        tense = "will be" if result.dry_run else "is" if after < 2 else "are"
        left = plural(after, "conflict") if after else "No conflict"
        wording.headline = f"{left} {tense} left, of {before:,}."
        if after > before:
            wording.headline = f"There {tense} {left}, in place of {before:,}."
        return cls(**vars(result), wording=wording)


def _left_out(entry: Untranslated) -> Question:
    details = replace(details_of(entry.problem), line=None)
    where = f"line {entry.line} is left out: " if entry.line else ""
    return question(replace(details, cause=where + details.cause))


def _headline(result: Ingested) -> str:
    if not result.counts.has_changes:
        return "No reading will change." if result.dry_run else "No reading changed."
    return sentence(result.counts.describe())


def _effect(report: FileReport) -> EffectWording:
    said = report.counts.describe() if report.counts else ""
    return EffectWording(
        f"{report.device} · {report.file}", "; ".join(filter(None, (said, extent(report))))
    )


def _action(result: Ingested) -> str:
    counts = result.counts
    if counts.moved or counts.changed or counts.removed:
        return "Store the changes"
    if counts.added:
        return f"Store {plural(counts.added, 'reading')}"
    if not all(report.error for report in result.files):
        return "Store"
    return (
        "Store" if any(r.details and r.details.setting for r in result.files) else "Keep it unread"
    )


def _title(result: Ingested) -> str:
    counts = result.counts
    if counts.moved or counts.changed or counts.removed:
        return "Stored the changes"
    if counts.added:
        return f"Stored {plural(counts.added, 'reading')}"
    return "No new readings" if counts.already_held else "Stored"
