"""A small live feed, and its rows in a form that compares one workspace with another."""

import json

from helpers import at

import upriver

COMPARED = ["time", "channel", "value", "flag", "reason"]


def rows(workspace, device="boat"):
    try:
        frame = workspace.query(device)
    except upriver.NotFoundError:
        return []
    return sorted(frame.select(COMPARED).rows(), key=lambda row: (row[0], row[1], repr(row)))


def lines(first, stop):
    return b"".join(
        json.dumps({"time": at(n), "x": n % 7 + 0.1, "y": n}).encode() + b"\n"
        for n in range(first, stop)
    )


def listener(port, name="feed", format="jsonl", device="boat"):
    keys = f'url = "tcp://127.0.0.1:{port}"\nlisten = true\nformat = "{format}"'
    return f'[collect.{name}]\n{keys}\ndevice = "{device}"\n'
