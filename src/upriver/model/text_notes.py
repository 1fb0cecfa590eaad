"""Reads the notes of release 0.1.0, whose chunks, tails and parcels hold reasons only as text."""

import json

from upriver.model.notes import Note, Reason, ReasonKind
from upriver.model.readings import Flag


def note_from_text(text: str | None, code: str | None, tests: str | None) -> Note:
    """Keeps the text whole, and adds the two kinds that 0.1.0 itself read from it.

    This is the only place that looks inside a reason's text, where a user's words can resemble
    Upriver's own.
    """
    if not text:
        return Note((), code, tests).with_extras({})
    results = json.loads(tests or "{}")
    fired = {name for name, flag in results.items() if flag in (Flag.SUSPECT, Flag.FAIL)}
    parts = text.split("; ")
    rules = [None if part in fired else part.partition(": ")[0] for part in parts]
    reasons = [Reason(ReasonKind.TEXT, text)]
    # A person's flag settles a conflict, so beside one the word can only be theirs.
    if "conflict" in parts and "flag" not in rules:
        reasons.append(Reason(ReasonKind.CONFLICT))
    if "uncalibrated" in parts:
        earlier = rules[: parts.index("uncalibrated")]
        if {"mask", "warmup", "deleted"}.isdisjoint(earlier):  # Those leave nothing to calibrate.
            reasons.append(Reason(ReasonKind.UNCALIBRATED))
    return Note(tuple(reasons), code, tests).with_extras({})
