"""The entries of a `decode` rule that map Modbus registers and CAN signals to paths."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from upriver.model.errors import InputError
from upriver.model.expressions import OWN_VALUE, REGISTER_TABLES, Formula, parse_expression
from upriver.model.keys import Keys
from upriver.model.rules import Name

_REGISTER = re.compile(rf"({'|'.join(REGISTER_TABLES)})\[([0-9]{{1,5}})\]")
_COIL_FUNCTIONS = (1, 2, 5, 15)


class PathMapping(Keys):
    """A path, and the expression that gives its value."""

    path: Name
    expression: Formula
    unit: str | None = None


class RegisterMapping(PathMapping):
    """A path's Modbus registers. It applies to each read that holds all of their addresses."""

    slave: Annotated[int, Field(ge=0, le=255)] = 1
    function: Annotated[int, Field(ge=1, le=127)] | None = None

    @model_validator(mode="after")
    def _reads_registers(self) -> Self:
        tables = {table for table, _ in self.inputs()}
        if not tables:
            raise InputError(f"{self.expression!r} reads no address, such as registers[100]")
        if "coils" in tables and len(tables) > 1:
            raise InputError(f"{self.expression!r} mixes coils and registers, which no read does")
        return self

    def inputs(self) -> list[tuple[str, int]]:
        """Returns the table and the address of each of the expression's references."""
        found = []
        for reference in parse_expression(self.expression).references:
            match = _REGISTER.fullmatch(reference.channel)
            if not match or reference.device or reference.level or int(match[2]) > 0xFFFF:
                raise InputError(
                    f"{reference.channel!r} is not an address from registers[0] to "
                    f"registers[65535]; the tables are {', '.join(REGISTER_TABLES)}"
                )
            found.append((match[1], int(match[2])))
        return found

    def lies_within(self, slave: int, function: int, first: int, count: int) -> bool:
        return (
            self.slave == slave
            and self.function in (None, function)
            and all(
                first <= address < first + count
                and (table == "coils") == (function in _COIL_FUNCTIONS)
                for table, address in self.inputs()
            )
        )


class SignalMapping(PathMapping):
    """A path's CAN signal."""

    message: Name
    signal: Name
    expression: Formula = "value"

    @model_validator(mode="after")
    def _reads_its_signal(self) -> Self:
        if parse_expression(self.expression).references != [OWN_VALUE]:
            raise InputError(f"{self.expression!r} must read `value`, the signal, and nothing else")
        return self
