"""The examples on the page about exports run, in the programs that they are for."""

import duckdb
from manual import blocks, shell


def test_pandas_xarray_and_duckdb_read_the_files(tmp_path, monkeypatch, capsys):
    done = shell("".join(blocks("exports.md", "sh")), tmp_path)
    assert done.returncode == 0, done.stderr
    monkeypatch.chdir(tmp_path / "pond")
    for example in blocks("exports.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out == "18.3 degC\n" * 2
    [statements] = blocks("exports.md", "sql")
    with duckdb.connect() as database:
        answers = [database.sql(each).fetchall()[0][0] for each in statements.split(";")[:-1]]
    assert answers == [18.3, 18.3, "degC"]
