import pytest
from servers import free_port


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('"postgresql"\nurl = "postgresql://u:hunter2@127.0.0.1:PORT/d"', "must not hold a password"),
        ('"postgresql"\nurl = "sqlite:///a.db"', "postgresql://USER@HOST/DATABASE"),
        ('"postgresql"\nurl = "postgresql://u@127.0.0.1:PORT/d"\nschema = \'a"; b\'', "small letters"),
        ('"postgresql"\nurl = "postgresql://u@127.0.0.1:PORT/d"', "the database d at 127.0.0.1"),
        ('"parquet"\nurl = "a"\nlayout = "week"', "'hour', 'day', 'month' or 'year'"),
        ('"parquet"\nurl = "gs://a"', "give a folder, or s3://"),
        ('"parquet"\nurl = "a/../store/cache"', "inside the workspace's own store"),
        ('"parquet"\nurl = "."', "must not hold the workspace"),
        ('"iceberg"\nurl = "sqlite:///c.db"\nwarehouse = "store"', "inside the workspace's own store"),
        ('"iceberg"\nurl = "sqlite:///c.db"', "needs `warehouse`"),
        ('"iceberg"\nurl = "sqlite:///c.db"\nwarehouse = "w"\ntable = "values"', "NAMESPACE.TABLE"),
        ('"iceberg"\nurl = "sqlite:///c.db"\nwarehouse = "w"\ntoken = { env = "T" }', "not for this kind"),
        ('"iceberg"\nurl = "sqlite:///upriver.toml"\nwarehouse = "w"', "not a database"),
        ('"iceberg"\nurl = "http://u:hunter2@127.0.0.1:PORT"', "password"),
        ('"iceberg"\nurl = "http://127.0.0.1:PORT"', "the Iceberg table upriver.all_values: "),
    ],
)  # fmt: skip
def test_what_cannot_work_is_said_in_one_line(keys, message, workspace, cli):
    keys = keys.replace("PORT", str(free_port()))
    (workspace.path / "upriver.toml").write_text(f"[publish.out]\ntype = {keys}\n")
    said = cli("publish", "out", code=1).err
    assert message in said and "hunter2" not in said and said.count("\n") == 1
