"""Two of a service's threads may be the first to need one library."""

import subprocess
import sys

LIBRARY = {
    "__init__": "import __main__, time\n__main__.begun.set()\ntime.sleep(0.5)\nfrom library.base import x",
    "base": "import library\nimport time\ntime.sleep(0.1)\nx = 1",
}
PROGRAM = """
import threading
from upriver.service.imports import import_in_turns
import_in_turns()
begun = threading.Event()
def second():
    begun.wait()
    import library.base
threading.Thread(target=second).start()
import library
"""


def test_a_library_that_is_entered_at_two_modules_loads(write, tmp_path):
    for name, text in LIBRARY.items():
        write(text, f"library/{name}.py")
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


WITH_THE_HOOK_SEEN = """
import importlib
from upriver.service import imports
seen = []
imports._in_turns = lambda load: lambda name, *a, **k: seen.append(name) or load(name, *a, **k)
imports.import_in_turns()
import colorsys
importlib.import_module("graphlib")
print(*{"colorsys", "graphlib"} - {*seen}, end="")
"""


def test_this_python_sends_every_import_through_the_private_hook():
    command = [sys.executable, "-c", WITH_THE_HOOK_SEEN]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("", ""), "service/imports.py needs another hook"


# The finder stands for a thread that makes a statement at each step of another's import.
STATEMENTS_MEANWHILE = """
import sys
from upriver.clients.databases import Database
Database("sqlite:///any.db")
from sqlalchemy import bindparam
class Finder:
    def find_spec(self, *_):
        bindparam("value", object())
sys.meta_path.insert(0, Finder())
import sqlalchemy.orm
"""


def test_a_database_works_while_pyiceberg_asks_for_the_orm():
    command = [sys.executable, "-c", STATEMENTS_MEANWHILE]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
