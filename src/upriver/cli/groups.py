"""Groups of commands that load no more than they need."""

from collections.abc import Callable
from typing import Any, TypeVar

import typer
from typer.core import TyperGroup
from typer.main import get_group

from upriver import registries
from upriver.cli.help import PlainCommand, command_sections, parameter_sections, write_sections
from upriver.cli.imports import heavy_imports
from upriver.model.registry import Registry

Function = TypeVar("Function", bound=Callable[..., Any])

_PLACES = {name: place for names in registries.COMMANDS.values() for name, place in names.items()}


class CommandGroup(TyperGroup):
    """A group of commands that skips its own options when none is given.

    Typer would load Pydantic to process them, which slows `--help`.
    """

    _has_no_options = False

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._has_no_options = bool(args) and not args[0].startswith("-")
        try:
            with heavy_imports():
                return super().parse_args(ctx, args)
        finally:
            self._has_no_options = False

    def get_params(self, ctx: Any) -> list[Any]:
        return [] if self._has_no_options else super().get_params(ctx)

    def commands_by_heading(self, ctx: Any) -> dict[str, dict[str, Any]]:
        return {"Commands": dict(self.commands)}

    def format_options(self, ctx: Any, formatter: Any) -> None:
        write_sections(formatter, command_sections(self.commands_by_heading(ctx)))
        write_sections(formatter, parameter_sections(self.get_params(ctx), ctx))


class Commands(typer.Typer):
    """A module's commands. `registries.COMMANDS` names each one, under its heading in `--help`."""

    def command(self, name: str | None = None, **keys: Any) -> Callable[[Function], Function]:
        return super().command(name, cls=PlainCommand, **keys)

    def group(self, name: str, help: str) -> "Commands":
        """Adds a command that has commands of its own, such as `rules`."""
        group = Commands(cls=CommandGroup, help=help, no_args_is_help=True)
        self.add_typer(group, name=name)
        return group


class LazyGroup(CommandGroup):
    """The top group, which imports only the module of the command that is asked for."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PLACES:
            self.list_commands(ctx)  # Typer suggests the nearest of those that are loaded.
        elif cmd_name not in self.commands:
            holder = typer.Typer(rich_markup_mode=self.rich_markup_mode)
            holder.add_typer(Registry[Commands](_PLACES)[cmd_name])
            self.commands.update(get_group(holder).commands)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for commands in self.commands_by_heading(ctx).values() for name in commands]

    def commands_by_heading(self, ctx: Any) -> dict[str, dict[str, Any]]:
        return {
            heading: {name: self.get_command(ctx, name) for name in names}
            for heading, names in registries.COMMANDS.items()
        }
