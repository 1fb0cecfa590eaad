"""The problems in devices' latest data."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from upriver.api.problems.episodes import DEAD_FOR
from upriver.api.problems.facts import ChannelTrouble, DeviceFacts
from upriver.api.problems.problem import OpenProblem, ProblemSurvey, Severity
from upriver.api.problems.recent import LATE_MESSAGE
from upriver.api.status.findings import Conflict, Gap
from upriver.engine.snapshot import Snapshot
from upriver.model.descriptions import DeviceRule
from upriver.model.records import BY_HAND
from upriver.model.times import SECOND, format_time, parse_time
from upriver.model.wording import plural


def display_name(snapshot: Snapshot, device: str) -> str | None:
    """Returns the name that a `device` rule gives."""
    names = [e.rule.name for e in snapshot.rules.of_kind(DeviceRule, device) if e.rule.name]
    return names[-1] if names else None


def is_out_of_service(snapshot: Snapshot, device: str, last: int, now: int) -> bool:
    """Tells whether no readings are expected of a device, whose latest has this time.

    That is so if it is retired, or is an instrument or a site whose deployments have ended.
    """
    deployments = snapshot.rules.deployments_of(device) or snapshot.rules.deployments_at(device)
    instruments = [entry.rule.instrument for entry in deployments if entry.rule.span.holds(now)]
    if deployments and all(_is_retired(snapshot, name, last) for name in instruments):
        return True
    return _is_retired(snapshot, device, last)


def _is_retired(snapshot: Snapshot, device: str, last: int) -> bool:
    rules = (entry.rule for entry in snapshot.rules.of_kind(DeviceRule, device))
    return any(rule.retired is not None and rule.retired >= last for rule in rules)


def stale(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the devices that have fallen silent."""
    for device, facts in survey.fleet.devices.items():
        if survey.now <= facts.due or not _is_watched(survey, device, facts):
            continue
        # A new feed may begin with its history, and is given a while to catch up.
        is_catching_up = facts.first_stored and survey.now < facts.first_stored + LATE_MESSAGE
        level: Severity = "notice" if is_catching_up else "warning"
        summary = f"Nothing from {{}} since {_to_seconds(facts.last)}"
        problem = _about(survey, device, "stale", level, "Stale", summary, facts.last, facts.last)
        problem.came_by_hand = facts.came_late
        for entry in survey.snapshot.rules.deployments_at(device):
            if entry.rule.span.holds(survey.now):  # A site is silent because its instrument is.
                problem.caused_by = f"stale:{entry.rule.instrument}"
                instrument = survey.fleet.devices.get(entry.rule.instrument)
                problem.came_by_hand = bool(instrument and instrument.came_late)
        problem.details |= {
            "age_seconds": round((survey.now - facts.last) / SECOND),
            "due": format_time(facts.due),
            "is_uploaded": facts.collector in BY_HAND and facts.is_own_file,
        }
        yield problem


def ahead(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the devices with readings that are dated in the future."""
    for device, facts in survey.fleet.devices.items():
        if any(theirs.ahead == facts.ahead for theirs in _instruments(survey, device)):
            continue
        if facts.ahead is not None and _is_watched(survey, device, facts):
            problem = _about(
                survey, device, "clock", "warning", "Clock", "Readings of {} are dated ahead"
            )
            problem.came_by_hand = facts.collector in BY_HAND
            problem.details["age_seconds"] = round((survey.now - facts.ahead) / SECOND)
            yield problem


def failing_checks(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the channels whose latest values keep failing a check."""
    for device, trouble in _troubles(survey, "check"):
        problem = _of_channel(survey, device, trouble, "Check")
        problem.summary += f" keeps failing the check {trouble.episode.cause}{_at(trouble)}"
        problem.details["check"] = trouble.episode.cause
        yield problem


def dead_channels(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the channels that have stopped giving values while their device goes on."""
    for device, trouble in _troubles(survey, "no_values"):
        problem = _of_channel(survey, device, trouble, "No values")
        problem.summary += " gives no values"
        if trouble.episode.since is not None:
            problem.lapses = format_time(trouble.episode.since + DEAD_FOR)
        yield problem


def thresholds(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the values beyond a threshold, and the thresholds that cannot do their work."""
    fleet = survey.fleet
    for device, trouble in _troubles(survey, "threshold"):
        threshold, side = fleet.thresholds[trouble.threshold or ""], trouble.episode.cause
        limit = threshold.above if side == "above" else threshold.below
        problem = _of_channel(survey, device, trouble, "Threshold")
        problem.summary += f" is {side} {_amount(limit, trouble.unit)}{_at(trouble)}"
        problem.details |= {"threshold": trouble.threshold, "side": side, "limit": limit}
        yield problem
    unused = fleet.thresholds if fleet.devices else ()
    faults: dict[str, str | None] = dict.fromkeys(unused, "no channel matches it")
    misfits: dict[str, str | None] = {}
    for facts in fleet.devices.values() if fleet.thresholds else ():
        for name, misfit in facts.thresholds.items():
            misfits[name] = misfits.get(name) or misfit
    for name, fault in (faults | misfits | fleet.threshold_faults).items():
        if fault:
            summary = f"The threshold {name} cannot be applied: {fault}"
            yield OpenProblem("threshold", name, "warning", "Threshold", summary)


def conflicts(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the devices whose deliveries disagree in their last days."""
    for device, facts in survey.fleet.devices.items():
        if not facts.conflicts or device in survey.fleet.visitors:
            continue
        _, counts, _, lasts = zip(*facts.conflicts, strict=True)
        summary = f"Deliveries of {{}} disagree at {plural(max(counts), 'time')}"
        # The newest stands for all, so that an acknowledgement does not cover later ones.
        newest = max(lasts)
        problem = _about(survey, device, "conflict", "warning", "Conflict", summary, newest, newest)
        problem.lapses, problem.came_by_hand = problem.since, facts.collector in BY_HAND
        problem.details["conflicts"] = [asdict(each) for each in conflicts_of(facts)]
        yield problem


def gaps(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds gaps in devices' last days. After an acknowledgement, it shows the newer ones."""
    for device, facts in survey.fleet.devices.items():
        if not facts.gaps or not _is_watched(survey, device, facts):
            continue
        told = {(*gap[:2],) for theirs in _instruments(survey, device) for gap in theirs.gaps}
        if (*facts.gaps[-1][:2],) in told:
            continue
        known = survey.acknowledgements.get(f"gap:{device}")
        through = parse_time(known.through) if known and known.through else None
        new = [gap for gap in facts.gaps if through is not None and gap[0] > through]
        gap = Gap.between(*max(new or facts.gaps, key=lambda gap: gap[1] - gap[0]))
        newest = facts.gaps[-1][0]
        summary = f"{{}} has no readings from {gap.after} to {gap.before}"
        problem = _about(survey, device, "gap", "notice", "Gap", summary, newest, newest)
        problem.lapses = problem.since
        problem.details |= {"gap": asdict(gap), "gap_count": len(new) or facts.gap_count}
        yield problem


def conflicts_of(facts: DeviceFacts) -> list[Conflict]:
    return [Conflict(name, n, *map(format_time, ends)) for name, n, *ends in facts.conflicts]


def _is_watched(survey: ProblemSurvey, device: str, facts: DeviceFacts) -> bool:
    if device in survey.fleet.visitors:
        return False
    return survey.now <= facts.due or not is_out_of_service(
        survey.snapshot, device, facts.last, survey.now
    )


def _instruments(survey: ProblemSurvey, site: str) -> list[DeviceFacts]:
    """Lists the facts of the instruments now at a site. What they report, the site does not."""
    deployments = (entry.rule for entry in survey.snapshot.rules.deployments_at(site))
    names = {rule.instrument for rule in deployments if rule.span.holds(survey.now)}
    return [survey.fleet.devices[name] for name in names if name in survey.fleet.devices]


def _is_passed_on(survey: ProblemSurvey, site: str, trouble: ChannelTrouble) -> bool:
    """Tells whether a site only repeats an instrument's trouble. A threshold names its own."""
    theirs = (each for facts in _instruments(survey, site) for each in facts.troubles)
    about = trouble.kind, trouble.episode.cause, trouble.episode.last
    return not trouble.threshold and any(
        (each.kind, each.episode.cause, each.episode.last) == about for each in theirs
    )


def _troubles(survey: ProblemSurvey, kind: str) -> Iterator[tuple[str, ChannelTrouble]]:
    for device, facts in survey.fleet.devices.items():
        for trouble in facts.troubles:
            is_own = trouble.kind == kind and not _is_passed_on(survey, device, trouble)
            if is_own and _is_watched(survey, device, facts):
                yield device, trouble


def _about(
    survey: ProblemSurvey,
    device: str,
    kind: str,
    level: Severity,
    label: str,
    summary: str,
    since: int | None = None,
    observed: int | None = None,
    subject: str | None = None,
) -> OpenProblem:
    """Returns a device's problem. In `summary`, {} stands for the device."""
    collector, name = survey.fleet.devices[device].collector, display_name(survey.snapshot, device)
    details: dict[str, Any] = {"name": name or device}
    return OpenProblem(
        kind,
        subject or device,
        level,
        label,
        summary.format(f"{name} ({device})" if name and name != device else device),
        since=None if since is None else format_time(since),
        device=device,
        collector=None if collector in BY_HAND else collector,
        details=details,
        observed=None if observed is None else format_time(observed),
    )


def _of_channel(
    survey: ProblemSurvey, device: str, trouble: ChannelTrouble, label: str
) -> OpenProblem:
    episode = trouble.episode
    subject = "/".join(filter(None, (device, trouble.channel, trouble.threshold)))
    when = episode.since, episode.last
    problem = _about(survey, device, trouble.kind, "warning", label, "{}", *when, subject)
    problem.summary += f" {trouble.channel}"
    problem.channel, problem.came_by_hand = trouble.channel, survey.fleet.devices[device].came_late
    problem.details |= {"value": episode.value, "unit": trouble.unit}
    return problem


def _at(trouble: ChannelTrouble) -> str:
    value = trouble.episode.value
    return "" if value is None else f", at {_amount(value, trouble.unit)}"


def _amount(number: float | None, unit: str | None) -> str:
    return f"{number:.7g} {unit or ''}".rstrip()


def _to_seconds(time: int) -> str:
    return format_time(time - time % SECOND)
