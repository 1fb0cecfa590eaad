"""What to read from a Modbus slave, and the message that a read becomes."""

import struct
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, StrictInt, model_validator

from upriver.model.errors import InputError
from upriver.model.keys import Keys
from upriver.model.rules import Duration
from upriver.model.times import SECOND

_MOST_BITS = 2000
_MOST_REGISTERS = 125
_ADDRESSES = 2**16
_ON = 0xFF00


class ModbusGroup(Keys):
    """Adjacent registers or bits that are read with one request."""

    slave: StrictInt = Field(ge=0, le=255)
    function: Literal[1, 2, 3, 4]
    address: StrictInt = Field(ge=0, lt=_ADDRESSES)
    count: StrictInt = Field(ge=1)
    interval: Duration = Field(SECOND, gt=0)

    @model_validator(mode="after")
    def _fits_one_read(self) -> Self:
        most = _MOST_BITS if self.reads_bits else _MOST_REGISTERS
        if self.count > most:
            raise InputError(
                f"`count` is {self.count}, but function {self.function} reads at most {most}"
            )
        if self.address + self.count > _ADDRESSES:
            raise InputError(f"`address` and `count` reach past the last address, {_ADDRESSES - 1}")
        return self

    def __str__(self) -> str:
        return f"slave {self.slave}, function {self.function}, address {self.address}"

    @property
    def reads_bits(self) -> bool:
        return self.function in (1, 2)

    def message(self, values: Sequence[int]) -> bytes:
        """Encodes the values that were read, in GOSK's layout."""
        words = [_ON * bit for bit in values] if self.reads_bits else values
        head = (self.slave, self.function, self.address, self.count)
        return struct.pack(f">BHHH{self.count}H", *head, *words)
