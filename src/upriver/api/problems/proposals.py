"""Finds the devices for which proposals wait."""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlencode

from upriver.api.problems.problem import OpenProblem, ProblemSurvey
from upriver.engine.snapshot import Snapshot
from upriver.model.proposals import StoredProposal
from upriver.model.times import format_time
from upriver.model.wording import plural


def waiting_proposals(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    snapshot = survey.snapshot
    waiting = survey.kept("proposals", survey.revision, lambda: _by_device(snapshot))
    for device, own in waiting.items():
        authors = ", ".join(dict.fromkeys(each.author for each in own))
        waits = f"{plural(len(own), 'proposal')} by {authors} {'wait' if own[1:] else 'waits'}"
        yield OpenProblem(
            "proposals",
            device or "*",
            "notice",
            "To review",
            f"{device}: {waits} for review" if device else f"{waits} for review",
            since=format_time(snapshot.commit_time(own[0].commit)),
            device=device,
            details={"proposals": [each.id for each in own]},
            page=f"/review?{urlencode({'device': device})}" if device else "/review/all",
        )


def _by_device(snapshot: Snapshot) -> dict[str | None, list[StoredProposal]]:
    """Groups the open proposals. Those that name no one device with readings go under None."""
    found: dict[str | None, list[StoredProposal]] = defaultdict(list)
    for proposal in snapshot.proposals("open"):
        names = {rule.get("site") or rule.get("device") for rule in proposal.change.rules}
        device = names.pop() if len(names) == 1 else None
        found[device if device and snapshot.tracks(device) else None].append(proposal)
    return found
