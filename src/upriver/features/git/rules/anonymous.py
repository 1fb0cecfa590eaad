"""Rules without what people wrote in them, for a repository that may be public."""

from upriver.model.commits import Json

AUTHOR = "anonymous"
APPROVAL_REASON = "approved in another workspace"

# No value, flag or qualifier depends on these.
_LEFT_OUT = {
    "device": {"name", "description", "latitude", "longitude", "elevation"},
    "channel": {"description"},
}


def anonymous(body: Json) -> Json:
    """Returns a rule's keys without its reason, and without a device's name and position."""
    left_out = {"reason", *_LEFT_OUT.get(body["kind"], ())}
    return {key: value for key, value in body.items() if key not in left_out}


def is_only_personal(body: Json) -> bool:
    """Tells whether a rule says nothing once it is anonymous."""
    selects = {"kind", "device", "channel", "source", "from", "until", "through"}
    return body["kind"] in _LEFT_OUT and anonymous(body).keys() <= selects
