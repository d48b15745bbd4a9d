"""Tags, tokens, sources, builds, jobs, the cache and workers."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, type_: Any, *constraints: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, *constraints, nullable=False)


def _key(name: str, type_: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, type_, primary_key=True)


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    states = "state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')"
    op.create_table(
        "tag_revisions",
        _key("name"),
        _key("revision", sa.Integer),
        sa.Column("config", sa.JSON),
        _required("author", sa.Text),
        _required("created_at", time),
    )
    op.create_table(
        "tokens",
        _key("id"),
        _required("secret_sha256", sa.Text),
        _required("role", sa.Text),
        _required("project", sa.Text),
        _required("created_at", time),
        sa.UniqueConstraint("secret_sha256", name="tokens_secret"),
        sa.CheckConstraint("role IN ('admin', 'compile')", name="tokens_role"),
    )
    op.create_table(
        "sources",
        _key("project"),
        _key("sha256"),
        _required("size", sa.BigInteger),
        sa.Column("format", sa.Text),
        _required("used_at", time),
    )
    op.create_table(
        "builds",
        _key("id"),
        _required("project", sa.Text),
        _required("key", sa.Text),
        sa.Column("live_key", sa.Text),
        _required("spec", sa.JSON),
        _required("queue", sa.Text),
        _required("priority", sa.Integer),
        _required("state", sa.Text),
        sa.Column("stage", sa.Text),
        sa.Column("worker", sa.Text),
        _required("attempts", sa.Integer),
        sa.Column("result", sa.JSON),
        sa.Column("problem", sa.JSON),
        _required("queued_at", time),
        sa.Column("started_at", time),
        sa.Column("finished_at", time),
        sa.UniqueConstraint("live_key", name="builds_live_key"),
        sa.CheckConstraint(states, name="builds_state"),
        sa.CheckConstraint(
            "(live_key IS NOT NULL) = (state IN ('queued', 'running'))", name="builds_live"
        ),
        sa.Index("builds_by_state", "state"),
    )
    op.create_table(
        "jobs",
        _key("id"),
        _required("project", sa.Text),
        _required("build_id", sa.Text, sa.ForeignKey("builds.id", name="jobs_build")),
        _required("labels", sa.JSON),
        _required("cache", sa.Text),
        _required("priority", sa.Integer),
        _required("created_at", time),
        sa.Column("cancelled_at", time),
        sa.Index("jobs_by_project", "project", "id"),
        sa.Index("jobs_by_build", "build_id"),
    )
    op.create_table(
        "build_events",
        _key("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        _required("build_id", sa.Text, sa.ForeignKey("builds.id", name="build_events_build")),
        _required("kind", sa.Text),
        _required("text", sa.Text),
        _required("at", time),
        sa.Index("build_events_by_build", "build_id", "id"),
    )
    op.create_table(
        "cache_entries",
        _key("key"),
        _key("builder"),
        _required("build_id", sa.Text, sa.ForeignKey("builds.id", name="cache_entries_build")),
        sa.Column("job_id", sa.Text),
        _required("used_at", time),
    )
    op.create_table(
        "workers",
        _key("id"),
        _required("toolchain", sa.Text),
        _required("builders", sa.JSON),
        _required("slots", sa.Integer),
        _required("seen_at", time),
    )
