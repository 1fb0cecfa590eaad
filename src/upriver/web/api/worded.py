"""Replies that the pages show. Each is a result of the Python API, with its wording added."""

from dataclasses import dataclass, field
from typing import Self

from upriver.api.charts.charts import Chart, Preview
from upriver.engine.change import Change
from upriver.engine.tracing import Trace
from upriver.web.wording import ChangeWording, RuleWording, word_change, word_rule


@dataclass
class WordedChange(Change):
    """What a change did, or on a dry run what it would do."""

    wording: ChangeWording = field(kw_only=True)

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(**vars(change), wording=word_change(change))


@dataclass
class WordedChart(Chart):
    """Some of a device's series, thinned for drawing."""

    rule_wording: dict[int, RuleWording]  # by the rule's id

    @classmethod
    def of(cls, chart: Chart) -> Self:
        rules = {entry.id: entry.rule for series in chart.series for entry in series.rules}
        return cls(**vars(chart), rule_wording={n: word_rule(rule) for n, rule in rules.items()})


@dataclass
class WordedPreview:
    """What some rules would change, and the chart as it would then be."""

    change: WordedChange
    after: WordedChart

    @classmethod
    def of(cls, preview: Preview) -> Self:
        return cls(WordedChange.of(preview.change), WordedChart.of(preview.after))


@dataclass
class WordedTrace(Trace):
    """A value's raw lines, and each step since."""

    rule_wording: dict[int, RuleWording]  # by the rule's id

    @classmethod
    def of(cls, trace: Trace) -> Self:
        rules = [step.rule for step in trace.steps if step.rule]
        return cls(**vars(trace), rule_wording={r["id"]: word_rule(r["rule"]) for r in rules})
