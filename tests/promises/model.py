"""A brute-force model of the rules: plain Python, one row at a time, everything from scratch.

It is written from docs/reference/rules.md and shares no code with the product. Times are minutes.
"""

import math
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, pairwise

from promises.counter import amounts

ORDER = [
    "mask", "warmup", "counter", "low_cutoff", "drift", "sensor_check", "calibration", "formula",
    "offset", "edit", "check", "flag",
]  # fmt: skip
RANK = {9: 0, 2: 1, 1: 2, 3: 3, 4: 4}


@dataclass
class Row:
    time: int
    value: float | None
    records: set = field(default_factory=set)
    flag: int = 2
    blanked: bool = False
    held: bool = False
    judged: bool = False
    qualifiers: set = field(default_factory=set)
    edited_by: int = -1  # the rule's place among those added

    def blank(self):
        self.value, self.blanked, self.held = None, True, False

    def raise_flag(self, flag):
        self.flag = max(self.flag, flag, key=RANK.get)


def covers(rule, time):
    if "at" in rule:
        return time == rule["at"]
    after_start = time >= rule.get("from", -math.inf)
    return after_start and time < rule.get("until", math.inf) and time <= rule.get("through", time)


def stage(rule):
    if rule["kind"] == "qualifier":
        return "flag"
    return "sensor_check" if rule.get("on") == "sensor" else rule["kind"]


def is_measured(values, index):
    """Whether a -999 fits in with the readings around it."""

    def side(step):
        places = (index + step * n for n in range(1, len(values)))
        inside = [n for n in places if 0 <= n < len(values)]
        real = [n for n in inside if values[n] not in (None, -999, -9999)]
        return (
            [n for n in inside if abs(n - real[0]) <= 2 and (n - real[0]) * step >= 0]
            if real
            else []
        )

    def near(n):
        return values[n] not in (None, -999) and abs(values[n] + 999) <= 499.5

    before, after = side(-1), side(1)
    if not (before and after and near(before[0]) and near(after[0])) or after[0] - before[0] > 6:
        return False
    window = [*reversed(before), *after]
    steps = [abs(values[m] - values[n]) for m, n in pairwise(window) if near(m) and near(n)]
    step, found = min(max(*steps, 4.995), 99.9), [values[n] for n in window if near(n)]
    return min(found) - step <= -999 <= max(found) + step


def slot(rule):
    if rule["kind"] == "check":
        return rule["test"], rule.get("on")
    return rule["kind"] if rule["kind"] in ("warmup", "low_cutoff") else None


class Model:
    def __init__(self, readings, rules, approved=None):
        """`readings` are (channel, time, value, record), and `rules` are in the order added.

        `approved` has the rows that each (channel, time) had when it was approved.
        """
        self.readings, self.approved = readings, approved or {}
        self.rules = [rule | {"place": place} for place, rule in enumerate(rules)]
        self.values = cache(self.values)  # Formulas ask for them again and again.

    def values(self, channel):
        """(time, value, flag, qualifiers) in time order."""
        others = [row for row in self.derived(channel) if (channel, row[0]) not in self.approved]
        return sorted(others + self.kept(channel), key=lambda row: row[0])

    def kept(self, channel):
        return [row for (name, _), rows in self.approved.items() if name == channel for row in rows]

    def derived(self, channel):
        """The values that there would be, if this channel alone were reopened."""
        rules = [rule for rule in self.rules if rule.get("channel", channel) == channel]
        result = []
        for order in {tuple(self.order_at(rules, time)) for time in range(-1, 200)}:
            rows = self.run(channel, rules, order)
            result += [row for row in rows if tuple(self.order_at(rules, row.time)) == order]
        result.sort(key=lambda row: row.time)
        return [
            (r.time, r.value, 9 if r.value is None else r.flag, "; ".join(sorted(r.qualifiers)))
            for r in result
        ]

    def order_at(self, rules, time):
        orders = [rule for rule in rules if rule["kind"] == "order" and covers(rule, time)]
        if not orders:
            return ORDER
        steps = sorted(orders, key=lambda rule: "device" in rule)[-1]["steps"]
        listed = iter(steps)
        return [next(listed) if name in steps else name for name in ORDER]

    def decoded(self, channel):
        rows = {}
        for name, time, value, record in self.readings:
            if name == channel:
                rows.setdefault((time, value), Row(time, value)).records.add(record)
        ordered = sorted(rows.values(), key=lambda r: (r.time, r.value is not None, r.value))
        values = [row.value for row in ordered]
        for index, row in enumerate(ordered):
            if row.value == -9999 or (row.value == -999 and not is_measured(values, index)):
                row.value = None
        return ordered

    def run(self, channel, rules, order):
        rows = self.decoded(channel)
        if channel == "sum":
            formulas = [rule for rule in rules if rule.get("expression") == "a + b"]
            times = {time for time, *_ in self.values("a")}
            rows = [Row(t, None) for t in sorted(times) if any(covers(f, t) for f in formulas)]
            order = ["formula", *(name for name in order if name != "formula")]
            if not (formulas and (self.decoded("a") or self.kept("a"))):
                return []
        elif not rows:
            return []
        for name in order:
            chosen = [rule for rule in rules if stage(rule) == name]
            if name == "calibration":
                self.calibrate(rows, chosen)
                continue
            if name == "counter":
                self.count(rows, chosen)
                continue
            for rule in chosen:
                own = [r for r in rules if "device" in r and slot(r) and slot(r) == slot(rule)]
                own = [] if "device" in rule else own
                if name == "edit":
                    rows = self.edit(rule, rows)
                    continue
                for index, row in enumerate(rows):
                    if covers(rule, row.time) and not any(covers(r, row.time) for r in own):
                        getattr(self, rule["kind"])(rule, rows, index, channel)
            if name == "edit":  # The masks and flags that have run overrule earlier edits.
                for earlier in order[: order.index("edit")]:
                    for rule in (r for r in rules if r["kind"] == earlier in ("mask", "flag")):
                        for index, row in enumerate(rows):
                            if covers(rule, row.time) and 0 <= row.edited_by < rule["place"]:
                                getattr(self, earlier)(rule, rows, index, channel)
        for row in rows:
            rivals = [other for other in rows if other.time == row.time and not other.blanked]
            if len(rivals) > 1 and not row.judged:
                row.raise_flag(3)
        return rows

    def edit(self, rule, rows):
        old = next((row for row in rows if row.time == rule["at"]), Row(rule["at"], None))
        new = Row(old.time, rule["value"], old.records, qualifiers=old.qualifiers)
        new.edited_by = rule["place"]
        return sorted([*(row for row in rows if row.time != new.time), new], key=lambda r: r.time)

    def qualifier(self, rule, rows, index, channel):
        rows[index].qualifiers.add(rule["code"])

    def offset(self, rule, rows, index, channel):
        if rows[index].value is not None and not rows[index].held:
            rows[index].value += rule["offset"]

    def mask(self, rule, rows, index, channel):
        row = rows[index]
        if row.edited_by > rule["place"]:
            return
        if "record" in rule and {rule["record"]} != row.records:
            return
        if "where" in rule:  # always "b > 5"
            others = [r.value for r in self.decoded("b") if r.time == row.time]
            b = row.value if channel == "b" else next((v for v in others if v is not None), None)
            if b is None or b <= 5:
                return
        row.blank()

    def warmup(self, rule, rows, index, channel):
        starts = [
            row.time
            for n, row in enumerate(rows[: index + 1])
            if n == 0 or row.time - rows[n - 1].time >= rule["gap"]
        ]
        if rows[index].time < starts[-1] + rule["duration"]:
            rows[index].blank()

    def low_cutoff(self, rule, rows, index, channel):
        row = rows[index]
        if row.value is not None and row.value < rule["cutoff"]:
            row.value, row.held = 0.0, row.held or rule["hold"]

    def drift(self, rule, rows, index, channel):
        row = rows[index]
        if row.value is not None and not row.held:
            end = rule.get("until", rule.get("through"))
            share, first = (
                (row.time - rule["from"]) / (end - rule["from"]),
                rule.get("start_offset", 0),
            )
            row.value += first + share * (rule["offset"] - first)
            row.qualifiers |= {rule["code"]} if "code" in rule else set()

    def count(self, rows, rules):
        ranked = sorted(rules, key=lambda rule: "device" in rule)[::-1]

        def rule_at(time):
            return next((rule for rule in ranked if covers(rule, time)), None)

        # Each unbroken period of one rule is a counter of its own.
        for _, period in groupby(range(-1, 200), key=lambda time: id(rule_at(time))):
            times = list(period)
            if rule := rule_at(times[0]):
                inside = [row for row in rows if row.time in times and row.value is not None]
                usable = {row.time: row for row in reversed(inside) if row.flag != 4}
                found = amounts(rule, sorted((time, row.value) for time, row in usable.items()))
                for row in inside:
                    if usable.get(row.time) is row and row.time in found:
                        row.value = found[row.time]
                    else:
                        row.blank()

    def calibrate(self, rows, rules):
        own = [rule for rule in rules if "device" in rule]
        first = min(rules, key=lambda rule: (rule["from"], "device" not in rule), default=None)
        for row in rows:
            own_has_begun = any(rule["from"] <= row.time for rule in own)
            begun = [
                rule
                for rule in rules
                if rule["from"] <= row.time and ("device" in rule) == own_has_begun
            ]
            latest = max(begun, key=lambda rule: rule["from"], default=None)
            if row.value is None or not (latest or (first and "unit" in first)):
                continue
            if not (latest and covers(latest, row.time)):
                row.blank()
            elif not row.held:
                row.value = latest["m"] * row.value + latest["b"]

    def formula(self, rule, rows, index, channel):
        row = rows[index]
        if row.blanked:
            return
        if rule["expression"] == "value * 2":
            row.value = None if row.value is None else row.value * 2
            return
        inputs = []
        for name in "ab":
            near = [
                (abs(time - row.time), time, value, flag, qualifiers)
                for time, value, flag, qualifiers in self.values(name)
                if value is not None and abs(time - row.time) <= rule["tolerance"]
            ]
            inputs.append(min(near, key=lambda found: found[:2], default=None))
        row.value = None if None in inputs else inputs[0][2] + inputs[1][2]
        for name, found in zip("ab", inputs, strict=True):
            nulls = [r for r in self.values(name) if r[0] == row.time and found is None]
            row.qualifiers |= {word for r in nulls[:1] for word in r[3].split("; ") if word}
        if row.value is not None:
            flags = [found[3] for found in inputs]
            row.raise_flag(max(flags))
            row.qualifiers |= {word for found in inputs for word in found[4].split("; ") if word}

    def flag(self, rule, rows, index, channel):
        if rows[index].edited_by < rule["place"] and (rule["overrule"] or rows[index].flag != 4):
            rows[index].flag, rows[index].judged = rule["flag"], True

    def check(self, rule, rows, index, channel):
        if rows[index].value is not None:
            rows[index].raise_flag(getattr(self, rule["test"])(rule, rows, index))

    def gross_range(self, rule, rows, index):
        low, high = rule["fail_span"]
        return 1 if low <= rows[index].value <= high else 4

    def spike(self, rule, rows, index):
        values = [row.value for row in rows[max(index - 1, 0) : index + 2]]
        if len(values) < 3 or None in values:
            return 2
        height = abs(values[1] - (values[0] + values[2]) / 2)
        return (
            4 if height > rule["fail_threshold"] else 3 if height > rule["suspect_threshold"] else 1
        )

    def rate_of_change(self, rule, rows, index):
        row, before = rows[index], rows[max(index - 1, 0)]
        if before.value is None or before.time == row.time:
            return 1
        rate = abs(row.value - before.value) / (60 * (row.time - before.time))
        return 3 if rate > rule["threshold"] else 1

    def flat_line(self, rule, rows, index):
        for flag, period in ((4, rule["fail_threshold"]), (3, rule["suspect_threshold"])):
            if "interval" in rule:
                first = index - period // rule["interval"]
            else:
                early = [n for n, row in enumerate(rows) if row.time <= rows[index].time - period]
                first = max(early, default=-1)
            values = [row.value for row in rows[first : index + 1] if row.value is not None]
            if first >= 0 and len(values) > 1 and max(values) - min(values) < rule["tolerance"]:
                return flag
        return 1

    def attenuated_signal(self, rule, rows, index):
        since = rows[index].time - rule["test_period"]
        values = [r.value for r in rows[: index + 1] if r.time > since and r.value is not None]
        if len(values) < rule["min_obs"]:
            return 2
        mean = sum(values) / len(values)
        deviation = math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))
        return (
            4
            if deviation < rule["fail_threshold"]
            else 3
            if deviation < rule["suspect_threshold"]
            else 1
        )
