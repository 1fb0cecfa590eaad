"""The brute-force model of sites and fills, written from the manual. Times are minutes."""

import math
from itertools import pairwise

from promises.model import Model, Row, covers


def words(text):
    return {*text.split("; ")} - {""}


def is_good(row):
    return row[1] is not None and row[2] != 4


def is_measured(row):
    return is_good(row) and row[2] != 3 and "estimated" not in row[3]


def nearest(rows, time, tolerance):
    near = [row for row in rows if abs(row[0] - time) <= tolerance]
    return min(near, key=lambda row: (abs(row[0] - time), row[0]), default=None)


class FillingModel(Model):
    """Adds fills. Each has an `interval`, and an `expression` is always "2 * b"."""

    def values(self, channel):
        rules = [rule for rule in self.rules if rule.get("channel", channel) == channel]
        rows = unfilled = Model.values(self, channel)
        made = set()
        for rule in (rule for rule in rules if rule["kind"] == "fill" and rows):
            found = {t: self.estimate(rule, rows, unfilled, t) for t in self.empty(rule, rows)}
            found = {time: row for time, row in found.items() if row}
            rows = [*(row for row in rows if row[0] not in found), *found.values()]
            rows.sort(key=lambda row: row[0])
            made |= found.keys()
        coded = [rule for rule in rules if rule["kind"] == "qualifier"]
        return [
            (
                t,
                value,
                flag,
                "; ".join(sorted(words(text) | {r["code"] for r in coded if covers(r, t)})),
            )
            if t in made
            else (t, value, flag, text)
            for t, value, flag, text in rows
        ]

    def empty(self, rule, rows):
        """The times without a good value, at which a row came or was due."""
        times, pace = sorted({row[0] for row in rows}), rule["interval"]
        due = [t for a, b in pairwise(times) for t in range(a, b, pace) if t < b - pace / 2]
        if "max_gap" not in rule and "from" in rule:
            due += range(times[0], -1, -pace)
        if "max_gap" not in rule and ("until" in rule or "through" in rule):
            due += range(times[-1], 200, pace)
        taken = {row[0] for row in rows if is_good(row)}
        return [time for time in {*times, *due} - taken if covers(rule, time)]

    def estimate(self, rule, rows, unfilled, time):
        good = [*filter(is_good, rows)]
        before = nearest([row for row in good if row[0] < time], time, math.inf)
        after = nearest([row for row in good if row[0] > time], time, math.inf)
        if "max_gap" in rule and not (before and after and after[0] - before[0] <= rule["max_gap"]):
            return None
        if "expression" not in rule:
            share = (time - before[0]) / (after[0] - before[0])
            value, inputs = before[1] + share * (after[1] - before[1]), [before, after]
        else:
            other = nearest(filter(is_good, self.values("b")), time, rule["tolerance"])
            if not (other and (line := self.line(rule, unfilled))):
                return None
            value, inputs = line[0] * 2 * other[1] + line[1], [other]
        replaced = [row for row in rows if row[0] == time][:1]
        said = {"estimated"}.union(*(words(row[3]) for row in inputs + replaced))
        flag = max(3 if rule.get("expression") and line[2] else 0, *(row[2] for row in inputs))
        return time, value, flag, "; ".join(sorted(said))

    def line(self, rule, unfilled):
        if "fit_from" not in rule:
            return 1, 0, False
        others = [*filter(is_measured, self.values("b"))]
        pairs = [
            (2 * other[1], row[1])
            for row in unfilled
            if is_measured(row) and rule["fit_from"] <= row[0] < rule["fit_until"]
            if (other := nearest(others, row[0], rule["tolerance"]))
        ]
        if len(pairs) < 3 or len({x for x, _ in pairs}) < 2:
            return None
        mean_x, mean_y = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
        spread = sum((x - mean_x) ** 2 for x, _ in pairs)
        slope = sum((x - mean_x) * (y - mean_y) for x, y in pairs) / spread
        variance = sum((y - mean_y) ** 2 for _, y in pairs)
        is_weak = variance and round(slope**2 * spread / variance, 9) < 0.5
        return slope, mean_y - slope * mean_x, is_weak


class SiteModel(FillingModel):
    """A site, whose readings are the values of some instruments' models."""

    def __init__(self, instruments, rules):
        super().__init__([], [rule for rule in rules if rule["kind"] != "deployment"])
        self.instruments = instruments
        self.deployments = [rule for rule in rules if rule["kind"] == "deployment"]

    def decoded(self, channel):
        rows = [
            Row(time, value, flag=2 if flag == 9 else flag, qualifiers=words(text), judged=True)
            for rule in self.deployments
            for theirs, name in rule["channels"].items()
            if name == channel
            for time, value, flag, text in self.instruments[rule["device"]].values(theirs)
            if covers(rule, time)
        ]
        return sorted(rows, key=lambda row: row.time)
