"""Prints the results of changes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from upriver.cli.terminal import fail_on, show, show_json, show_table, table_lines, warn
from upriver.cli.wording import as_typed, with_flags

if TYPE_CHECKING:
    from upriver.api.ingest.reports import FileReport, Ingested
    from upriver.engine.change import Change
    from upriver.engine.comparing import Effect
    from upriver.engine.streams.layouts import ShownLayout

_LONGEST_SHOWN = 300  # Some keys hold a whole file.


def report_change(change: Change, as_json: bool) -> None:
    warn(change.warnings)
    if as_json:
        show_json(change)
        return
    if change.summary:
        if change.proposed:
            show("No value changes until it is accepted. With today's data, that would give:")
        if change.effects or not change.events:
            show_effects(change.effects)
        _show_events(change)
    show_outcome(change)


def _show_events(change: Change) -> None:
    for effect in change.events:
        words = effect.words(dry_run=change.dry_run)
        show(f"{words[0].upper()}{words[1:]}.")


def report_files(result: Ingested, as_json: bool, *, is_decoded: bool = True) -> None:
    """Prints what became of some files, and exits with 1 if any cannot be read."""
    errors = [file.error for file in result.files if file.error]
    warn(warning for warning in result.warnings if warning not in errors)
    if as_json:
        show_json(result)
    else:
        for file in (file for file in result.files if file.layout or not file.error):
            show(f"{file.file}: {_file_outcome(file, is_decoded)}")
            if file.counts and not file.counts.are_all_added:
                show(f"  {file.counts.describe()}")
            show_skipped(file)
            if file.layout:
                show_layout(file.layout)
        _show_events(result)
        show_outcome(result)
    fail_on(errors)


def _file_outcome(file: FileReport, is_decoded: bool) -> str:
    if file.error:
        return "not read"
    if file.is_left_out:
        return f"left out of {file.device}; `upriver files bring-back {file.record}` reads it again"
    if file.readings:
        span = f"{file.first} to {file.last} (written in {', '.join(file.zones)})"
        count = f"{file.readings} readings of {file.channels} channel{'s' * (file.channels != 1)}"
        return f"{file.format}, {count}, {span}"
    if file.event:
        return f"{file.format}, event {file.event}"
    if file.new_bytes:
        return f"stored, {'no new readings' if is_decoded else 'not yet decoded'}"
    return "nothing new"


def show_outcome(change: Change) -> None:
    if not change.summary:
        same = " Those rules are already in force." if change.unchanged else ""
        waits = f" That is proposal {change.proposed[0]} already." if change.proposed else ""
        show(f"Nothing changed.{waits or same}")
    elif change.dry_run:
        show(f"Dry run, nothing stored: {change.summary}.")
    else:
        show(f"Commit {change.commit}: {change.summary}.")


def show_effects(effects: list[Effect]) -> None:
    if not effects:
        show("No rows changed.")
        return
    columns: dict[str, list[Any]] = {
        "device": [e.device for e in effects],
        "channel": [e.channel for e in effects],
        "rows changed": [e.rows_changed for e in effects],
        "added": [e.rows_added or None for e in effects],
        "removed": [e.rows_removed or None for e in effects],
        "made null": [e.made_null or None for e in effects],
        "largest change": [e.largest_change for e in effects],
        "at": [e.largest_change_at for e in effects],
        "flags": [
            ", ".join(f"{move}: {n}" for move, n in e.flag_transitions.items()) or None
            for e in effects
        ],
    }
    shown = {k: v for k, v in columns.items() if any(cell is not None for cell in v)}
    show_table(list(shown), zip(*shown.values(), strict=True))
    for effect in effects:
        if effect.uncalibrated:
            show(
                f"{effect.device} {effect.channel}: {effect.uncalibrated} uncalibrated, and so "
                "null, because no calibration covers their time."
            )


def show_skipped(report: FileReport) -> None:
    for skipped in report.skipped:
        more = ", ..." if skipped.count > len(skipped.positions) else ""
        places = f"line{'s' * (skipped.count > 1)} {', '.join(map(str, skipped.positions))}{more}"
        show(f"  skipped {skipped.count}: {with_flags(skipped.cause)} ({places})")


def show_layout(layout: ShownLayout) -> None:
    """Prints each part of a layout with its origin, and then the first rows."""
    parts = [
        (part.setting.replace("_", " "), part.origin, _part_text(part.value))
        for part in layout.parts
    ]
    heads = [f"{name} [{unit}]" if unit else name for name, unit in layout.channels.items()]
    has_devices = any(row.device for row in layout.rows)
    rows = [
        [
            row.line,
            row.time,
            *[row.device] * has_devices,
            *(_understood(row.values, name) for name in layout.channels),
        ]
        for row in layout.rows
    ]
    _show_indented(["layout", "from", ""], parts)
    _show_indented(["line", "time", *["device"] * has_devices, *heads], rows)
    show()


def _show_indented(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    show()
    for line in table_lines(heads, rows):
        show(f"  {line}")


def _part_text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={as_typed(each)}" for name, each in value.items())
    return ("yes" if value else "no") if isinstance(value, bool) else as_typed(value)


def _understood(values: Mapping[str, object], name: str) -> object:
    return "null" if name in values and values[name] is None else values.get(name)


def _are_texts(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def rule_text(body: Mapping[str, Any], *leave_out: str) -> str:
    """Returns a rule's keys on one line, with long lists cut short."""
    parts = []
    for key, value in body.items():
        if key not in leave_out:
            if isinstance(value, list) and len(value) > (4 if _are_texts(value) else 20):
                value = [value[0], f"{len(value) - 2} more", value[-1]]
            if key != "reason" and isinstance(value, str) and len(value) > _LONGEST_SHOWN:
                value = f"{len(value)} characters"
            plain = isinstance(value, str) and " " not in value
            parts.append(f"{key}={value if plain else json.dumps(value, ensure_ascii=False)}")
    return " ".join(parts)
