"""Each value's qualifiers and grade, and whether it is approved."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "serving_2", "serving_1"


def upgrade() -> None:
    op.add_column("series_values", sa.Column("qualifiers", sa.Text))
    op.add_column("series_values", sa.Column("grade", sa.Text))
    approved = sa.Column("is_approved", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("series_values", approved)
