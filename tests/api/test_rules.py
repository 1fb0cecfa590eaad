"""Adding, revising, undoing and exporting rules, and the rules that describe things."""

from contextlib import closing

import pytest
from helpers import at, column, moments, table

import upriver
from upriver.store import Store

DRIFT = {"kind": "drift", "device": "d", "from": at(0), "through": at(2), "offset": 2}


@pytest.fixture(autouse=True)
def readings(workspace, write):
    workspace.ingest(write(table([1, 1, 1], "temp")), "d")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "low_cutoff"\ncutof = 1', "line 4: unknown key 'cutof'; the nearest is 'cutoff'"),
        ('kind = "maks"', "line 3: there is no kind 'maks'; the nearest is 'mask'"),
        ('kind = "low_cutoff"', "line 2: the rule needs `cutoff`"),
        ('kind = "low_cutoff"\ncutoff = "high"', "line 4: `cutoff` is 'high'"),
        ('kind = "low_cutoff"\ncutoff = nan', "line 4: `cutoff` is nan"),
        ('kind = "mask"\nfrom = 2024-01-01T00:00:00', "line 4: `from`: .* has no zone"),
        ('kind = "mask"\nfrom = 2024-01-02T00:00:00Z\nuntil = 2024-01-01T00:00:00Z', "ends .* before it starts"),
        *((f'kind = "mask"\nwhere = "round(temp, {n}) > 1"', "from 0 to 15") for n in ("-1", "1.5", "16", "temp", "1, 2")),
        ('kind = "mask"\nrecord = 99', "no record 99"),
        ('kind = "warmup"\ngap = 10m', 'line 4: this is not valid TOML.*"quotes"'),
        ('kind = "check"\ntest = "gross_range"\nfail_span = [0, 5]\nsuspect_span = [1, 9]', r"\[1.0, 9.0\] must lie within"),
        ('kind = "calibration"\nequation = "lookup"\npoints = [[1, 0], [1, 5]]', "must increase"),
        ('kind = "decode"\ntimezone = "America/New_Yrok"', "nearest is 'America/New_York'"),
    ],
)  # fmt: skip
def test_a_bad_rule_names_its_line_and_nothing_is_added(text, message, workspace, write):
    path = write(f"# site rules\n[[rule]]\n{text}\n", "rules.toml")
    with pytest.raises(upriver.UpriverError, match=message) as caught:
        workspace.add_rules(path)
    assert caught.value.file == str(path)
    assert len(workspace.log()) == 1


def test_a_rule_that_matches_nothing_is_reported_with_the_nearest_name(workspace):
    rules = [{"channel": "tmep"}, {"device": "dd"}, {"where": "tem > 1"}]
    warnings = workspace.add_rules([{"kind": "mask", **keys} for keys in rules]).warnings
    assert [w.rpartition(" is ")[2] for w in warnings] == ["'temp'", "'d'", "'temp'"]


def test_a_misspelt_collector_in_a_register_map_is_reported(workspace):
    with closing(Store(workspace.path / "store")) as store, store.committing("test", "x") as commit:
        store.journal.messages.open_stream("boat", "engine", "modbus+tcp://", "modbus", None)
        commit.summary = "a collector"  # A commit without one is not kept.

    def warnings(**keys):
        rule = {"kind": "decode", "registers": [{"path": "a", "expression": "registers[1]"}]}
        return workspace.add_rules(rule | keys).warnings

    assert warnings(collector="Engine") == [
        "rule 1: no collector matches 'Engine'; the nearest is 'engine'"
    ]
    assert warnings(collector="engine") == warnings(collector="engine", device="boat") == []
    assert "no collector of 'd' matches" in warnings(collector="engine", device="d")[0]


def test_a_dry_run_reports_the_effect_and_stores_nothing(workspace):
    check = {"kind": "check", "test": "gross_range", "fail_span": [0, 2.5]}
    [effect] = workspace.add_rules([DRIFT, check], dry_run=True).effects
    assert (effect.rows_changed, effect.largest_change, effect.largest_change_at) == (3, 2, at(2))
    assert effect.flag_transitions == {"2 to 1": 2, "2 to 4": 1}
    assert (len(workspace.log()), column(workspace, "d", "temp")) == (1, [1, 1, 1])


def test_adding_a_rule_again_does_not_double_it(workspace):
    workspace.add_rules(DRIFT)
    assert workspace.add_rules(DRIFT).commit is None
    assert column(workspace, "d", "temp") == [1, 2, 3]


def test_revisions_are_appended_and_undone_in_turn(workspace):
    workspace.add_rules(DRIFT)
    workspace.add_rules(DRIFT | {"id": 1, "offset": 4})
    assert column(workspace, "d", "temp") == [1, 3, 5]
    with pytest.raises(upriver.InputError, match="undo commit 3 first"):
        workspace.undo(2)
    for commit, expected in ((3, [1, 2, 3]), (2, [1, 1, 1]), (5, [1, 2, 3])):
        workspace.undo(commit)
        assert column(workspace, "d", "temp") == expected
    assert workspace.rules(history=True)["revoked"].to_list() == [False, False, False, True, False]


def test_an_undone_ingest_keeps_its_bytes_and_can_be_repeated(workspace, write):
    path = write("time,level\n2024-01-01 00:00,5\n", "wrong zone.csv")
    first = workspace.ingest(path, "d", timezone="UTC+09:00")
    workspace.undo(first.commit)
    assert workspace.series()["channel"].to_list() == ["temp"]
    assert (
        workspace.trace("d", "level", "2023-12-31T15:00Z", as_of=first.commit)[0].deliveries[0].raw
        == "2024-01-01 00:00,5"
    )
    assert workspace.ingest(path, "d", timezone="UTC").files[0].new_bytes == 0
    assert moments(workspace.query("d", "level")) == ["2024-01-01 00:00:00"]


def test_exported_rules_read_back_the_same(workspace, write, tmp_path):
    season = {"tspan": ["2024-01-01", "2024-02-01"], "vspan": [0, 2]}
    workspace.add_rules(
        [
            DRIFT | {"reason": 'a "quoted"\nreason \\ é', "code": 6},
            {"kind": "check", "test": "climatology", "device": "d", "config": [season]},
            {"kind": "mask", "channel": ["a", "t*"], "through": "2024-01-01T00:00:00.000000001Z"},
            {"kind": "mask", "record": 1, "where": "value > 9"},
        ]
    )
    path = write(workspace.export_rules(), "exported.toml")
    assert workspace.add_rules(path).unchanged == [1, 2, 3]
    with upriver.init(tmp_path / "other") as other:
        other.ingest(tmp_path / "data.csv", "d")
        other.add_rules(path)
        assert other.query("d").equals(workspace.query("d"))


def test_rules_follow_a_channel_through_a_rename(workspace):
    workspace.add_rules(DRIFT | {"channel": "temp"})
    workspace.add_rules({"kind": "channel", "channel": "temp", "rename": "Temp_C"})
    assert workspace.query("d", "temp").select("channel", "value").rows()[-1] == ("Temp_C", 3)
    assert workspace.series()["channel"].to_list() == ["Temp_C"]


def test_a_moved_sensor_is_renamed_from_a_date(workspace):
    workspace.add_rules({"kind": "channel", "channel": "temp", "rename": "deep", "from": at(2)})
    assert workspace.series().select("channel", "count").rows() == [("temp", 2), ("deep", 1)]
    workspace.revoke(1)
    assert workspace.series().select("channel", "count").rows() == [("temp", 3)]


class TestClocks:
    @pytest.fixture(autouse=True)
    def set_back(self, workspace, write):
        faces = ["09:00", "10:00", "10:00", "11:00"]
        text = "time,x\n" + "".join(f"2024-06-01 {face},{n}\n" for n, face in enumerate(faces))
        self.record = workspace.ingest(write(text), "c", timezone="UTC").files[0].record

    def hours(self, workspace):
        return [time[11:16] for time in moments(workspace.query("c"))]

    def test_by_line_where_one_hour_occurs_twice(self, workspace):
        workspace.add_rules(
            {"kind": "clock", "record": self.record, "through_line": 3, "offset": "-1h"}
        )
        assert self.hours(workspace) == ["08:00", "09:00", "10:00", "11:00"]

    def test_an_error_that_grows(self, workspace):
        period = {"from": "2024-06-01 09:00", "through": "2024-06-01 11:00"}
        workspace.add_rules({"kind": "clock", "device": "c", "end_offset": "10m", **period})
        assert self.hours(workspace) == ["09:00", "10:05", "10:05", "11:10"]

    def test_a_zone_for_a_period(self, workspace):
        workspace.add_rules(
            {"kind": "decode", "device": "c", "from": "2024-06-01 11:00", "timezone": "UTC-01:00"}
        )
        assert self.hours(workspace) == ["09:00", "10:00", "10:00", "12:00"]
        with pytest.raises(upriver.InputError, match="has no zone"):
            workspace.query("c", start="2024-06-01")

    def test_a_zone_binds_to_its_files_and_is_the_default_for_later_ones(self, workspace, write):
        workspace.ingest(write("time,x\n2024-06-02 12:00,9\n"), "c", timezone="UTC-02:00")
        workspace.ingest(write("time,x\n2024-06-03 12:00,9\n"), "c")
        assert self.hours(workspace) == ["09:00", "10:00", "10:00", "11:00", "14:00", "14:00"]
