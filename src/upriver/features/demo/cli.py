"""The `upriver demo` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import upriver
from upriver.cli.groups import Commands
from upriver.cli.history import show_trace
from upriver.cli.reports import show_effects
from upriver.cli.serve import Port, run_service
from upriver.cli.terminal import show
from upriver.service.memory import keep_small

commands = Commands()


@commands.command()
def demo(
    context: typer.Context,
    folder: Annotated[Path | None, Argument(metavar="[DIR]")] = None,
    no_serve: Annotated[bool, Option("--no-serve", help="Only create and show the data.")] = False,
    port: Port = None,
) -> None:
    """Create a workspace of simulated data, and serve its pages."""
    keep_small()
    from upriver.features.demo.creating import CORRECTED, SHOWN
    from upriver.features.demo.simulator import add_simulator
    from upriver.service.settings import Settings

    folder = folder or context.obj.workspace or Path("demo")
    with upriver.demo(folder) as workspace:
        show(f"Simulated data, not measurements, in {folder}: a lake buoy, a flow meter,")
        show("a weather station, a river station, a vessel and an earthquake.\n")
        show(f"The rules in {folder / 'simulated' / 'rules.toml'} changed these values:\n")
        show_effects(workspace.diff(CORRECTED - 1, CORRECTED).effects)
        show(f'\n$ upriver -C {folder} trace {SHOWN[0]} {SHOWN[1]} "{SHOWN[2]}"\n')
        show_trace(workspace.trace(*SHOWN)[0])
        show(f"\nNext: upriver -C {folder} series, or query, plot, log and status.")
        if not no_serve:
            show("Or open the address below in a browser. Ctrl-C stops the server.\n")
            settings = Settings(workspace.path, port=port)
            run_service(settings, workspace.author, lambda s: add_simulator(s, workspace))
