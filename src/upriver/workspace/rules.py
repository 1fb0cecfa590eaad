"""The methods that add, change and list rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from upriver.engine.folder import PathName
from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.arguments import BUCKETS, range_options
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.charts.charts import Preview
    from upriver.api.rules.adding import Rules
    from upriver.api.rules.importing import Imported
    from upriver.engine.change import Change


class RuleMethods(BaseWorkspace):
    def add_rules(
        self, rules: Rules, *, stack: bool = False, propose: bool = False, dry_run: bool = False
    ) -> Change:
        """Adds rules from a TOML file or from dictionaries, all in one commit or none of them.

        A rule that is already in force is left alone. One with an `id` revises that rule.
        A rule that would repeat or spoil what another does is refused, unless `stack` is given.
        With `propose`, they are stored as a proposal, and no value changes.
        """
        from upriver.api.rules.adding import add_rules

        return add_rules(self._engine, rules, stack=stack, propose=propose, dry_run=dry_run)

    def end_rule(
        self,
        rule: int,
        *,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        stack: bool = False,
        dry_run: bool = False,
    ) -> Change:
        """Ends a rule, such as a deployment, at a time. It still holds before that."""
        from upriver.api.rules.adding import end_rule

        return end_rule(self._engine, rule, until, through, stack=stack, dry_run=dry_run)

    def revoke(self, *rules: int, reason: str | None = None, dry_run: bool = False) -> Change:
        """Takes rules out of force, by their ids. Their revisions stay in the history."""
        from upriver.api.rules.adding import revoke

        return revoke(self._engine, rules, reason, dry_run=dry_run)

    def import_rules(
        self,
        path: PathName,
        device: str | None = None,
        *,
        names: PathName | None = None,
        settle: str | Mapping[str, str] | None = None,
        channel: str | None = None,
        timezone: str | None = None,
        date_order: str | None = None,
        replaces: PathName | None = None,
        derives: str = "discharge",
        extend: bool = False,
        stack: bool = False,
        propose: bool = False,
        dry_run: bool = False,
    ) -> Imported:
        """Turns a maintenance log, drift log, calibration table or ioos_qc file into rules.

        Importing it again after editing it updates them. `names` is a table of logger columns
        and published names. `settle` extends maintenance entries, for all channels or by glob.
        `replaces` names the imported file that this is a new version of, where that is in doubt.
        `stack` settles such a doubt the other way, and lets a correction apply twice.

        A rating reads the stage in `channel`, and `derives` names its result. With `extend`, it
        goes on beyond its table. With `propose`, the rules are stored as a proposal.
        """
        from upriver.api.rules.importing import import_rules

        return import_rules(
            self._engine, path, device, names=names, settle=settle, channel=channel,
            timezone=timezone, date_order=date_order, replaces=replaces, derives=derives,
            extend=extend, stack=stack, propose=propose, dry_run=dry_run,
        )  # fmt: skip

    def preview(
        self,
        rules: Rules,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        buckets: int = BUCKETS,
        stack: bool = False,
    ) -> Preview:
        """Does a dry run of `add_rules`, and draws the chart as it would then be."""
        from upriver.api.charts.charts import preview

        options = range_options(start, None, through)
        return preview(self._engine, rules, device, channels, options, buckets=buckets, stack=stack)

    @contextmanager
    def as_previewed(self, preview: str | None) -> Iterator[None]:
        """Refuses the change inside the block unless it is the one whose dry run gave `preview`."""
        from upriver.engine.previews import PreviewToken

        self._engine.previewed = None if preview is None else PreviewToken.parse(preview)
        try:
            yield
        finally:
            self._engine.previewed = None

    def rules(
        self, device: str | None = None, *, as_of: CommitLike | None = None, history: bool = False
    ) -> pl.DataFrame:
        """Lists the rules in force, or with `history` every revision. `rule` is the keys' JSON."""
        from upriver.api.rules.listing import list_rules

        with self._engine.snapshot() as snapshot:
            return list_rules(snapshot.at(as_of), device, history=history)

    def export_rules(self, device: str | None = None, *, as_of: CommitLike | None = None) -> str:
        """Returns the rules as TOML for `add_rules`, here or in another workspace.

        Rules that name a record mean nothing elsewhere, so they are written as comments.
        """
        from upriver.api.rules.listing import export_rules

        with self._engine.snapshot() as snapshot:
            return export_rules(snapshot.at(as_of), device)
