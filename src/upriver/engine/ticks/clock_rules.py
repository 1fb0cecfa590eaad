"""Keeps the `clock` rules that correct times of arrival in step with what is known of the clock."""

import logging
from collections.abc import Sequence

from upriver.correct.kinds import parse_rule
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.engine.ticks.clock_watch import RECENT_PERIODS, editing_periods, end_misdating
from upriver.engine.transaction import Transaction
from upriver.model.clock_periods import CLOCK, ClockPeriod
from upriver.model.commits import Json
from upriver.model.spans import END, Span, without
from upriver.model.times import format_duration, format_written, rough_duration

log = logging.getLogger(__name__)


def recent_periods(snapshot: Snapshot) -> list[ClockPeriod]:
    """Lists the clock's latest periods, oldest first."""
    return snapshot._store.history.clock.latest(RECENT_PERIODS)


def own_span(period: ClockPeriod, periods: Sequence[ClockPeriod]) -> Span | None:
    """Returns the first range of times that the clock showed in this period of its boot alone."""
    others = [each.span for each in periods if each.boot == period.boot and each.id != period.id]
    return next(iter(without([period.span], sorted(others))), None)


def rule_for(period: ClockPeriod, span: Span, error: int) -> Json:
    """Returns the keys of the rule that adds an error to the times of arrival in a range."""
    keys = {"kind": "clock", "boot": period.boot, "from": format_written(span.start)}
    keys |= {} if span.stop == END else {"until": format_written(span.stop)}
    return keys | {"offset": format_duration(error)}


def offset_in_force(rulebook: Rulebook, period: ClockPeriod, span: Span | None) -> int:
    """Returns what the rules add to the last times of arrival in a period's own range."""
    rules = (entry.rule for entry in rulebook.about_boot(period.boot))
    return sum(rule.offset for rule in rules if span and rule.span.holds(span.stop - 1))


def end_rules(engine: Engine) -> None:
    """Ends the rules of the periods that have ended, so that they leave later messages alone."""
    with engine.snapshot() as snapshot:
        if not _outlasting(snapshot):
            return
    # It changes no reading, so it is brief.
    with engine.transaction(CLOCK, exclusive=True) as transaction:
        for rule, body in _outlasting(transaction).items():
            transaction.write_rule(parse_rule(body).body(), rule=rule)
            transaction.summary = "the correction of the computer's clock ends here"
        transaction.apply_rules(may_be_held=True)


def _outlasting(snapshot: Snapshot) -> dict[int, Json]:
    """Finds the rules that begin in a period and outlast it, each with the keys that it needs."""
    found, periods = {}, recent_periods(snapshot)
    for period in periods:
        if period.boot != periods[-1].boot or period.stop is None:
            continue
        if span := own_span(period, periods):
            for entry in snapshot.rules.about_boot(period.boot):
                if span.holds(entry.rule.span.start) and entry.rule.span.stop > period.stop:
                    ends = {"until": format_written(period.stop), "through": None}
                    found[entry.id] = entry.rule.body() | ends
    return found


def correct_clock(engine: Engine) -> None:
    """Writes the rules that are due, in one commit, and moves the readings."""
    written = _write_rules(engine)
    with editing_periods(engine._store) as periods:
        for period in periods:
            if period.id in written:
                period.rule = written[period.id].rule
                period.is_rule_due = period.error != written[period.id].error
    note_offsets(engine)


@repeatable
def _write_rules(engine: Engine) -> dict[int, ClockPeriod]:
    change = Change()
    with engine.transaction(CLOCK, change) as transaction:
        periods = recent_periods(transaction)
        due = {period.id: period for period in periods if period.is_rule_due}
        for period in due.values():
            if summary := _write_rule(transaction, period, own_span(period, periods)):
                transaction.summary = summary
        if transaction.summary:
            transaction.apply_rules(may_be_held=True)
    if change.commit:
        log.warning("commit %d: %s", change.commit, "; ".join([change.summary, *change.warnings]))
    return due


def _write_rule(transaction: Transaction, period: ClockPeriod, span: Span | None) -> str | None:
    """Makes a period's rule follow its error, unless a person has had a say. Tells what it did."""
    if not (span and period.has_messages):
        return None
    of_boot = transaction.rules.about_boot(period.boot)
    known = next((entry for entry in of_boot if entry.rule.span.overlaps(span)), None)
    period.rule = known.id if known else period.rule
    revisions = transaction.revisions(period.rule) if period.rule else []
    by_others = (r.commit for r in revisions if r.commit != transaction.id)
    if any(transaction.commit(commit).action != CLOCK for commit in by_others):
        return None
    if not period.error:
        if not known:
            return None
        transaction.write_rule(None, rule=known.id, note="the clock was right after all")
        return "the computer's clock was right after all"
    if known and known.rule.offset == period.error:
        return None
    summary = f"the computer's clock was {rough_duration(period.error)} behind"
    keys = rule_for(period, span, period.error) | {"reason": f"{summary}: {period.evidence}"}
    period.rule = transaction.write_rule(parse_rule(keys).body(), rule=period.rule)
    return f"{summary}, so the readings that it dated are moved"


def note_offsets(engine: Engine) -> None:
    """Notes with each period what the rules now add to it, by which commits are dated too."""
    store = engine._store

    def outdated(periods: list[ClockPeriod]) -> list[tuple[ClockPeriod, int]]:
        rulebook = Rulebook(store)
        offsets = ((p, offset_in_force(rulebook, p, own_span(p, periods))) for p in periods)
        return [(period, offset) for period, offset in offsets if offset != period.offset]

    with engine.snapshot() as snapshot:
        if not outdated(recent_periods(snapshot)):
            return
    with editing_periods(store) as periods:
        for period, offset in outdated(periods):
            is_first = not period.offset
            period.offset = offset
            store.history.clock.save(period)
            if not (is_first and offset):
                continue
            if later := [each for each in periods if each.id > period.id]:
                period.last_misdated = later[0].first_commit - 1
                has_end = period.stop is not None
                period.righted_at = period.span.stop + offset if has_end else period.righted_at
            else:
                end_misdating(store, period)
