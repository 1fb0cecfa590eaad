"""The manual's pages, and the examples in them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from helpers import ROOT


def page(name):
    """Returns the text of the page with this file name, in whichever folder of docs/ it is."""
    [path] = (ROOT / "docs").rglob(name)
    return path.read_text(encoding="utf_8")


def blocks(name, language=r"\w+"):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.S)


def shell(script, folder, packages=None):
    """With this `upriver` on the PATH. `packages` is a folder of others to import."""
    paths = filter(None, [packages and str(packages), os.environ.get("PYTHONPATH")])
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(paths),
    }
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
