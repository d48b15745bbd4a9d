"""Aliases, deprecation and uses of tags; token expiry; projects, sessions and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    op.add_column("tag_revisions", sa.Column("alias", sa.Text))
    op.add_column("tag_revisions", sa.Column("deprecated", sa.Text))
    op.create_index("tag_revisions_by_alias", "tag_revisions", ["alias"])
    op.add_column("tokens", sa.Column("name", sa.Text))
    op.add_column("tokens", sa.Column("expires_at", time))
    op.add_column("tokens", sa.Column("revoked_at", time))
    op.create_table(
        "tag_uses",
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("used_at", time, nullable=False),
        sa.Index("tag_uses_by_time", "used_at"),
    )
    op.create_table(
        "console_sessions",
        sa.Column("secret_sha256", sa.Text, primary_key=True),
        sa.Column(
            "token_id",
            sa.Text,
            sa.ForeignKey("tokens.id", name="console_sessions_token"),
            nullable=False,
        ),
        sa.Column("expires_at", time, nullable=False),
    )
    op.create_table(
        "projects",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("max_queued_jobs", sa.Integer),
        sa.Column("requests_per_second", sa.Double),
    )
    op.create_table(
        "audit_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", time, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("detail", sa.JSON, nullable=False),
    )
