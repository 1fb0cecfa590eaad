"""Lays out `--help` as plain text under headings. Typer's own panels would load Rich."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from typer.core import TyperCommand

Row = tuple[str, str]

_PYTHON_TYPE = re.compile(r"<[\w\[\]]+( range)?>(\.\.\.)?$")


class PlainCommand(TyperCommand):
    """A command whose options are listed under their `rich_help_panel`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        return ["[OPTIONS]", *map(_argument_name, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        write_sections(formatter, parameter_sections(self.get_params(ctx), ctx))


def parameter_sections(parameters: Iterable[Any], context: Any) -> dict[str, list[Row]]:
    """Returns the rows of the arguments that have help, and of the options, by heading."""
    sections: dict[str, list[Row]] = {"Arguments": [], "Options": []}
    for each in parameters:
        if each.param_type_name == "argument":
            if each.help:
                sections["Arguments"].append((_argument_name(each), each.help))
        elif row := each.get_help_record(context):
            spelling = _PYTHON_TYPE.sub(max(each.opts, key=len).lstrip("-").upper(), row[0])
            heading = getattr(each, "rich_help_panel", None) or "Options"
            sections.setdefault(heading, []).append((spelling, row[1]))
    return sections


def command_sections(headings: Mapping[str, Mapping[str, Any]]) -> dict[str, list[Row]]:
    """Returns each command's name and first sentence, aligned across all the headings."""
    width = max(len(name) for commands in headings.values() for name in commands)
    return {
        heading: [(name.ljust(width), _summary(command)) for name, command in commands.items()]
        for heading, commands in headings.items()
    }


def write_sections(formatter: Any, sections: Mapping[str, Sequence[Row]]) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)


def _summary(command: Any) -> str:
    return re.split(r"(?<=\.)\s", command.help, maxsplit=1)[0]


def _argument_name(argument: Any) -> str:
    name: str = argument.name.upper()
    return argument.metavar or (name if argument.required else f"[{name}]")
