"""What winddb's files can hold: a type of sample, and the function that the station applied."""

from upriver.model.errors import InputError

# Each type, and the unit that its readers assume.
SAMPLE_UNITS = {
    "wspeed": "m/s",
    "wdir": "°",
    "airtemp": "°C",
    "humidity": "%",
    "airpressure": "hPa",
    "visibility": "m",
}
_FUNCTIONS = ("max", "avg", "min", "stddev")
CAPABILITIES = [f"{type}/{function}" for type in SAMPLE_UNITS for function in _FUNCTIONS]
NOT_SHOWN = "none"


def capability_or_none(text: str) -> str:
    """Checks the value of a `channel` rule's key `winddb`."""
    if text not in (*CAPABILITIES, NOT_SHOWN):
        raise InputError(
            f'{text!r} is not a type and function such as "wspeed/avg", nor "{NOT_SHOWN}"; '
            f"the types are {', '.join(SAMPLE_UNITS)}, and the functions {', '.join(_FUNCTIONS)}"
        )
    return text
