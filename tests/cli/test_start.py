"""What a command loads. `bench/start.py` measures the time."""

import subprocess
import sys

from typer.main import get_command

import upriver
from upriver.cli.app import app

EVERY_HELP = """
import sys
before = set(sys.modules)
from typer.main import get_command
from upriver.cli.app import app

def show_help(command, words):
    assert get_command(app).main([*words, "--help"], standalone_mode=False) == 0
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        show_help(command.commands[name], [*words, name])

show_help(get_command(app), [])
print(*{name.split(".")[0] for name in sys.modules.keys() - before}, file=sys.stderr)
"""
QUERY = """
import atexit, sys
from upriver.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
SERVICE = """
import sys
import upriver.features.marine.signalk.server, upriver.workspace
print(*sys.modules, file=sys.stderr)
"""
TYPER = {"typer", "click", "annotated_doc", "shellingham", "typing_extensions"}


def run(script, *words):
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, set(done.stderr.split())


def test_no_help_loads_any_library_but_typer():
    shown, loaded = run(EVERY_HELP)
    assert shown.count("Usage:") > 40 and "rules revoke" in shown
    libraries = {name for name in loaded - sys.stdlib_module_names if not name.startswith("_")}
    assert libraries - TYPER == {"upriver"}


def test_the_first_page_of_help_has_everyday_commands_first_and_one_line_for_each(cli):
    sections = [part.splitlines() for part in cli("--help").out.split("\n\n")[2:-2]]
    assert sections[0][0] == "Everyday commands:" and "hazards" in sections[-1][0]
    rows = [row for section in sections for row in section[1:]]
    assert [row.split()[0] for row in rows] == get_command(app).list_commands(None)
    assert [row for row in rows if not row.endswith(".") or len(row) > 78] == []


def test_options_are_under_headings_and_show_no_python_types(cli):
    shown = cli("query", "--help").out
    assert shown.startswith("Usage: upriver query [OPTIONS] DEVICE [CHANNEL]...\n")
    assert shown.index("--wide") < shown.index("\nWhich values:") < shown.index("--as-of")
    assert "--channel CHANNEL " in cli("rules", "add", "--help").out


def test_a_misspelt_command_gets_the_nearest(cli):
    assert "'query'" in cli("qeury", code=2).err


def test_a_query_loads_nothing_that_only_other_commands_need(tmp_path):
    (table := tmp_path / "t.csv").write_text("time,level\n2025-06-01T00:00Z,1.25\n")
    with upriver.init(tmp_path) as workspace:
        workspace.ingest(table, "well")
        workspace.compact()
    shown, loaded = run(QUERY, "-C", tmp_path, "query", "well")
    assert "1.25" in shown
    others = {
        "upriver.features.hazards.cli",
        "upriver.api.ingest.ingesting",
        "upriver.engine.processing",
        "upriver.cli.ingest",
        "upriver.clients.buckets",
        "pyarrow.compute",
        "pyarrow.fs",
    }
    assert "upriver.store.rows.parquet" in loaded
    assert loaded & {*others, "asyncio", "fastapi", "matplotlib", "pandas", "pint", "rich"} == set()


def test_a_run_loads_only_the_formats_in_use(tmp_path):
    (table := tmp_path / "t.csv").write_text("time,level\n2025-06-01T00:00Z,1.25\n")
    with upriver.init(tmp_path) as workspace:
        workspace.ingest(table, "well")
    loaded = run(QUERY, "-C", tmp_path, "run")[1]
    assert (
        "upriver.decode.table.text" in loaded
        and "upriver.features.marine.decode.modbus" not in loaded
    )


def test_a_service_starts_without_the_pages_or_the_reader_of_tables():
    loaded = run(SERVICE)[1]
    assert "upriver.service.recorder" in loaded
    assert loaded & {"jinja2", "upriver.decode.table.survey", "upriver.decode.xlsx"} == set()
