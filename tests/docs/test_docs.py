"""The manual's examples run."""

import polars as pl
import pytest
from helpers import table
from manual import blocks, shell


def test_the_tutorial_gives_a_cleaned_table(tmp_path):
    done = shell("".join(blocks("tutorial.md", "sh")), tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    clean = pl.read_csv(tmp_path / "lake/clean.csv")
    assert dict(clean["water_temp_flag"].value_counts().rows()) == {1: 2008, 4: 1, 9: 7}
    assert clean["sp_conductance_flag"].to_list().count(4) == 1
    assert clean["conductivity"].tail(144).mean() == pytest.approx(183.5, abs=0.5)
    assert pl.read_csv(tmp_path / "lake/daily.csv").height == 14


def test_the_example_of_the_concepts_gives_what_the_page_shows(tmp_path):
    example, history = blocks("concepts.md", "sh")
    [shown] = blocks("concepts.md", "csv")
    assert shell(example, tmp_path).stdout.endswith(shown)
    done = shell(history + "upriver query sonde --format csv", tmp_path / "pond")
    assert "2025-06-05T10:10:00Z,sonde,water_temp,29.5,2," in done.stdout.splitlines()[-3:]


def test_the_python_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("python.md", "python")), {})
    assert capsys.readouterr().out.endswith("29.500,0.40 mask: in air\n")


@pytest.mark.parametrize("text", blocks("rules.md", "toml") + blocks("files.md", "toml"))
def test_example_rules_are_accepted(text, workspace, write):
    workspace.ingest(write(table([1])), "d")
    assert workspace.add_rules(write(text, "rules.toml")).added
