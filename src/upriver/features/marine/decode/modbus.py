"""Decodes Modbus reads in GOSK's layout with the register map of a `decode` rule."""

import base64
import math
import struct
from collections.abc import Sequence
from functools import lru_cache

from upriver.decode.decoder import Output
from upriver.decode.message_parts import BadMessage, parse_json, rfc3339
from upriver.features.marine.decode.mapped import MappedBatch, mapped_unit
from upriver.features.marine.decode.paths import PathDecoder
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.readings import Repeats

_HEADER = struct.Struct(">BHHH")  # slave, function, first address, count


def _unpacked(payload: bytes) -> tuple[int, int, int, tuple[int, ...]]:
    if len(payload) >= _HEADER.size:
        slave, function, address, count = _HEADER.unpack_from(payload)
        if len(payload) == _HEADER.size + 2 * count:
            return slave, function, address, struct.unpack_from(f">{count}H", payload, _HEADER.size)
    raise BadMessage("not a Modbus read, or one of the wrong length")


def _logged(line: bytes) -> tuple[int, bytes]:
    """Returns the time and payload of a file's line, which is one of GOSK's raw messages."""
    match parse_json(line):
        case {"timestamp": stamp, "value": str(encoded)}:
            try:
                return rfc3339(stamp), base64.b64decode(encoded, validate=True)
            except ValueError:
                pass
    raise BadMessage("not a raw message with a timestamp and a base64 value")


class Modbus(PathDecoder):
    """The format `modbus`."""

    repeats = Repeats.SEVERAL
    one_of_several = True

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._mappings = settings.registers or ()
        self._covered = lru_cache(256)(self._find_covered)

    def _find_covered(
        self, slave: int, function: int, first: int, count: int
    ) -> list[tuple[int, list[tuple[str, int]]]]:
        """Lists the mappings that a read covers, each as its index and its inputs."""
        return [
            (index, mapping.inputs())
            for index, mapping in enumerate(self._mappings)
            if mapping.lies_within(slave, function, first, count)
        ]

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        batch = MappedBatch(self._mappings)
        for position, message in enumerate(messages, first):
            try:
                if arrivals is not None:
                    self._read_one(batch, position, arrivals[position - first], message)
                elif message.strip():
                    self._read_one(batch, position, *_logged(message))
            except BadMessage as fault:
                batch.reject(position, fault)
        return batch.output()

    def _read_one(self, batch: MappedBatch, position: int, now: int, payload: bytes) -> None:
        slave, function, first, words = _unpacked(payload)
        covered = self._covered(slave, function, first, len(words))
        if not covered:
            raise BadMessage(
                f"no entry of a decode rule's `registers` lies within slave {slave}, "
                f"function {function}, addresses {first} to {first + len(words) - 1}"
            )
        latest: Json = {}

        def value_of(table: str, address: int) -> float:
            word = words[address - first]
            if table in ("registers", "coils"):
                return word if table == "registers" else word != 0
            key = f"{slave} {function} {address}"
            latest[key] = [now, word]
            if key not in self.memory:
                return math.nan
            then, before = self.memory[key]
            return float((word - before) % 2**16 if table == "deltas" else (now - then) / 10**6)

        for index, inputs in covered:
            batch.add(index, position, now, "", [value_of(*wanted) for wanted in inputs])
        self.memory.update(latest)

    def unit(self, channel: str) -> str | None:
        return mapped_unit(self._mappings, channel)

    def show(self, message: bytes) -> str:
        try:
            slave, function, first, words = _unpacked(message)
        except BadMessage:
            return super().show(message) if message.startswith(b"{") else message.hex(" ")
        return f"slave {slave}, function {function}, from {first}: {' '.join(map(str, words))}"
