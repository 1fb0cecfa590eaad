"""GOSK's two tables. Where they are there already, they only gain columns."""

from alembic import op

revision, down_revision, branch_labels, depends_on = "gosk_1", None, "gosk", "serving_1"


def upgrade() -> None:
    op.execute(
        """CREATE TABLE IF NOT EXISTS raw_data (
               time timestamptz NOT NULL, collector text NOT NULL,
               extra_info text NOT NULL, value text NOT NULL);
           ALTER TABLE raw_data
               ADD IF NOT EXISTS uuid uuid, ADD IF NOT EXISTS nanosecond smallint;
           CREATE UNIQUE INDEX IF NOT EXISTS raw_data_once ON raw_data (uuid, time);

           CREATE TABLE IF NOT EXISTS key_value_data (
               time timestamptz NOT NULL, context text, source json NOT NULL,
               path text NOT NULL, value json NOT NULL);
           ALTER TABLE key_value_data
               ADD IF NOT EXISTS uuid uuid, ADD IF NOT EXISTS nanosecond smallint,
               ADD IF NOT EXISTS series integer;
           CREATE INDEX IF NOT EXISTS key_value_data_by_series ON key_value_data (series, time);
           CREATE TRIGGER delete_key_values AFTER DELETE ON series
               FOR EACH ROW EXECUTE FUNCTION delete_series_rows('key_value_data')"""
    )
