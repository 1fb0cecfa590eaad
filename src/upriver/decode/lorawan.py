"""Uplinks as ChirpStack 4 and The Things Stack 3 deliver them."""

import base64
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from upriver.decode.decoder import Output
from upriver.decode.message_parts import (
    BadMessage,
    ReadingBatch,
    Value,
    flattened,
    mostly,
    parse_json,
    rfc3339,
)
from upriver.decode.messages import MessageDecoder
from upriver.model.commits import Json
from upriver.model.readings import Track
from upriver.model.times import DAY, SECOND

_ENVELOPE = re.compile(
    rb'\{.*?"(?:deviceInfo|end_device_ids)"\s*:\s*\{.*"(?:devEui|dev_eui|device_id)"'
)
_UNITS = {"radio.rssi": "dBm", "radio.snr": "dB", "radio.frequency": "Hz"}
_RRIV_SECONDS = range(946_684_800, 2**32)  # from the year 2000
_RRIV_MOST_VALUES = 54
_RRIV_END, _RRIV_SATURATED = 32767, -32768


class Uplink(NamedTuple):
    """The parts of an uplink as its envelope has them, not yet checked."""

    device: str | None
    time: Any
    payload: Any
    decoded: Any
    gateways: Any
    counter: Any
    frequency: Any
    spreading_factor: Any


def _at(tree: Any, *keys: str) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _eui(text: Any) -> str | None:
    is_eui = isinstance(text, str) and re.fullmatch(r"[0-9A-Fa-f]{16}", text)
    return text.lower() if is_eui else None


def _things_stack_device(ids: Any) -> str | None:
    """Names a device by its EUI. An ABP device needs none, and has an id in its application."""
    if (eui := _at(ids, "dev_eui")) not in (None, "", "0" * 16):
        return _eui(eui)
    application, device = _at(ids, "application_ids", "application_id"), _at(ids, "device_id")
    names = [application, device] if application else [device]
    are_ids = all(
        isinstance(name, str) and re.fullmatch(r"[a-z0-9-]{1,36}", name) for name in names
    )
    return ".".join(names) if are_ids else None


def _uplink(envelope: Any) -> Uplink | None:
    """Returns an envelope's uplink, or None for any other event. Both servers leave out zeros."""
    envelope = _at(envelope, "result") or envelope  # The Things Stack's storage wraps it.
    if _at(envelope, "end_device_ids"):
        up = envelope.get("uplink_message")
        if not isinstance(up, dict):
            return None
        return Uplink(
            _things_stack_device(envelope["end_device_ids"]),
            envelope.get("received_at") or up.get("received_at"),
            up.get("frm_payload"),
            up.get("decoded_payload"),
            up.get("rx_metadata"),
            up.get("f_cnt", 0),
            _at(up, "settings", "frequency"),
            _at(up, "settings", "data_rate", "lora", "spreading_factor"),
        )
    if not _at(envelope, "deviceInfo"):
        raise BadMessage("not an event of ChirpStack or The Things Stack")
    # The event's type is only in the URL or the topic, so its fields have to tell.
    if "integrationName" in envelope or not envelope.keys() & {"data", "object", "fCnt", "rxInfo"}:
        return None
    return Uplink(
        _eui(_at(envelope, "deviceInfo", "devEui")),
        envelope.get("time"),
        envelope.get("data"),
        envelope.get("object"),
        envelope.get("rxInfo"),
        envelope.get("fCnt", 0),
        _at(envelope, "txInfo", "frequency"),
        _at(envelope, "txInfo", "modulation", "lora", "spreadingFactor"),
    )


def _figure(value: object) -> float | None:
    if isinstance(value, str):  # 64-bit numbers come as strings.
        return float(value) if re.fullmatch(r"[0-9]{1,20}", value) else None
    return float(value) if isinstance(value, int | float) and abs(value) < 1e20 else None


def _radio(uplink: Uplink) -> Iterator[tuple[str, Value]]:
    gateways = uplink.gateways if isinstance(uplink.gateways, list) else []
    heard = [
        (rssi, _figure(gateway.get("snr")) or 0.0)  # The servers' JSON leaves out a zero.
        for gateway in gateways
        if (rssi := _figure(_at(gateway, "rssi"))) is not None
    ]
    rssi, snr = max(heard, default=(None, None))
    figures = {
        "rssi": rssi,
        "snr": snr,
        "gateways": float(len(gateways)) if gateways else None,
        "frame_count": _figure(uplink.counter),
        "frequency": _figure(uplink.frequency),
        "spreading_factor": _figure(uplink.spreading_factor),
    }
    return ((f"radio.{name}", value) for name, value in figures.items() if value is not None)


def _rriv(encoded: object) -> tuple[int, list[Value]] | None:
    """Decodes RRIV's payload: epoch seconds in eight bytes, then each reading times 100 in two."""
    try:
        payload = base64.b64decode(encoded, validate=True) if isinstance(encoded, str) else b""
    except ValueError:
        return None
    count, odd = divmod(len(payload) - 8, 2)
    if odd or not 1 <= count <= _RRIV_MOST_VALUES:
        return None
    seconds, *numbers = struct.unpack(f">q{count}h", payload)
    if seconds not in _RRIV_SECONDS:
        return None
    sent = numbers[: numbers.index(_RRIV_END)] if _RRIV_END in numbers else numbers
    return seconds * SECOND, [None if n == _RRIV_SATURATED else n / 100 for n in sent]


class LoRaWan(MessageDecoder):
    """Reads each uplink's decoded payload and its radio figures."""

    version = 2

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return mostly(head, lambda line: _ENVELOPE.match(line[:4096]))

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        return ReadingBatch().read_each(self._read_one, messages, first, arrivals)

    def _read_one(
        self, batch: ReadingBatch, position: int, message: bytes, arrival: int | None
    ) -> None:
        if not (uplink := _uplink(parse_json(message))):
            return
        if not (device := uplink.device):
            raise BadMessage("an uplink without a device EUI or id")
        received = rfc3339(uplink.time) if uplink.time else arrival or self.arrival
        decoded: Json = uplink.decoded if isinstance(uplink.decoded, dict) else {}
        rriv = _rriv(uplink.payload)
        # Another maker's bytes can have RRIV's shape, but hardly today's date as well.
        if rriv and (not decoded or abs(rriv[0] - received) < 30 * DAY):
            names = dict(enumerate(self.settings.columns or (), 1))
            measured = rriv[0]
            values = [(names.get(n) or f"value_{n}", value) for n, value in enumerate(rriv[1], 1)]
        else:
            measured, values = received, list(flattened(decoded))
            if uplink.payload and not decoded:
                batch.reject(position, "a payload that is not RRIV's, nor decoded by the server")
        for time, found in ((measured, values), (received, _radio(uplink))):
            batch.rows += [(position, time, Track(device, name), value) for name, value in found]

    def unit(self, channel: str) -> str | None:
        return _UNITS.get(channel)
