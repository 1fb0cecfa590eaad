"""Proposals in the few words of a commit's summary."""

from upriver.model.descriptions import as_list
from upriver.model.proposals import ProposedChange
from upriver.model.wording import first_few, plural


def summary_of(change: ProposedChange) -> str:
    """Says what a proposal would do, such as `mask of creek ph`."""
    if change.held:
        return f"the held change to {change.held['device']} {change.held['channel']}"
    if len(change.rules) == 1 and not (change.revokes or change.file):
        [rule] = change.rules
        channels = as_list(rule.get("channel") or [])
        names = first_few(channels)
        subject = f"{rule.get('site') or rule.get('device') or 'every device'} {names}".strip()
        revising = f"a change to rule {rule['id']}, " if "id" in rule else ""
        return f"{revising}{rule['kind']} of {subject}"
    counts = ((len(change.rules), "rule"), (len(change.revokes), "revocation"))
    words = " and ".join(plural(*pair) for pair in counts if pair[0]) or "nothing"
    return f"{words} from {change.file}" if change.file else words
