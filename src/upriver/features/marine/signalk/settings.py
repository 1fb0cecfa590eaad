"""The table `[signalk]` of `upriver.toml`."""

from typing import Annotated

from pydantic import Field, StrictBool, field_validator

from upriver.features.marine.vessels import is_vessel
from upriver.model.errors import InputError
from upriver.model.keys import Keys
from upriver.model.rules import Duration, Name
from upriver.model.times import HOUR, SECOND


class SignalKSettings(Keys):
    """The table `[signalk]`."""

    own: Annotated[str | None, Field(alias="self")] = None
    contexts: Annotated[int, Field(ge=1)] = 500
    forget_after: Annotated[Duration, Field(ge=SECOND)] = HOUR
    apps: tuple[Name, ...] = ()
    apps_port: Annotated[int, Field(ge=0, le=65535)] | None = None
    announce: StrictBool = True

    @field_validator("own")
    @classmethod
    def _is_a_vessel(cls, own: str) -> str:
        if not is_vessel(own):
            raise InputError(f"{own!r} is not a vessel such as vessels.urn:mrn:imo:mmsi:234567890")
        return own
