"""Series, their values, and the lineage of runs."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision, down_revision, branch_labels = "serving_1", None, "serving"

_TIME = sa.DateTime(timezone=True)


def _workspace() -> sa.Column[str]:
    owner = sa.ForeignKey("workspaces.id", ondelete="CASCADE")
    return sa.Column("workspace", sa.Text, owner, nullable=False)


def upgrade() -> None:
    op.create_table(
        "workspaces",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("synced_at", _TIME),
        sa.Column("place", sa.JSON),
    )
    op.create_table(
        "series",
        sa.Column("id", sa.Integer, sa.Identity(), primary_key=True),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("unit", sa.Text),
        _workspace(),
        # A digest of the three names, which may be too long for an index.
        sa.Column("key", sa.Uuid, nullable=False, unique=True),
        sa.Index("series_by_device", "device", postgresql_using="hash"),
        sa.Index("series_by_workspace", "workspace"),
    )
    # Foreign keys would be checked row by row, and make loading several times slower.
    op.create_table(
        "series_values",
        sa.Column("time", _TIME),
        sa.Column("series", sa.Integer),
        sa.Column("ordinal", sa.Integer),
        sa.Column("value", sa.Double),
        sa.Column("nanosecond", sa.SmallInteger),
        sa.Column("flag", sa.SmallInteger, nullable=False),
        sa.Column("lineage", sa.Uuid, nullable=False),
        sa.Column("text", sa.Text),
        sa.Column("is_json", sa.Boolean),
        sa.Column("reason", sa.Text),
        sa.Column("code", sa.Text),
        sa.PrimaryKeyConstraint("series", "time", "nanosecond", "ordinal"),
    )
    op.create_table(
        "lineage",
        sa.Column("id", sa.Uuid, primary_key=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("attributes", JSONB, nullable=False),
        _workspace(),
    )
    op.create_table(
        "device_lineage",
        sa.Column(
            "group_lineage",
            sa.Uuid,
            sa.ForeignKey("lineage.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("serial_number", sa.Text, nullable=False),
        sa.Column("attributes", JSONB, nullable=False),
    )
    op.execute(
        """CREATE UNIQUE INDEX device_lineage_once
               ON device_lineage (group_lineage, hashtextextended(serial_number, 0));
           CREATE FUNCTION delete_series_rows() RETURNS trigger LANGUAGE plpgsql AS $$
           DECLARE target regclass :=
               to_regclass(quote_ident(TG_TABLE_SCHEMA) || '.' || TG_ARGV[0]);
           BEGIN
               IF target IS NOT NULL THEN
                   EXECUTE 'DELETE FROM ' || target || ' WHERE series = $1' USING OLD.id;
               END IF;
               RETURN NULL;
           END $$;
           CREATE TRIGGER delete_values AFTER DELETE ON series
               FOR EACH ROW EXECUTE FUNCTION delete_series_rows('series_values')"""
    )
