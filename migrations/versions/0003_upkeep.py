"""Blobs' sizes and uses, pins, tallies, and the indexes by which workers choose builds."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    blobs = op.create_table(
        "blobs",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("used_at", _TIME, nullable=False),
        sa.Index("blobs_by_use", "used_at", "sha256"),
    )
    op.create_table(
        "pins",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="pins_job"), primary_key=True),
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Index("pins_by_blob", "sha256"),
    )
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("total", sa.Double, nullable=False),
    )
    op.create_index("builds_in_line", "builds", ["state", "queue", "project", "priority", "id"])
    op.create_index("builds_by_start", "builds", ["project", "started_at"])
    op.create_index("builds_by_worker", "builds", ["state", "worker"])
    op.create_index("cache_entries_by_build", "cache_entries", ["build_id"])
    _record_stored_blobs(blobs)


def _record_stored_blobs(blobs: sa.Table) -> None:
    connection = op.get_bind()
    uploads = sa.text("SELECT sha256, size, used_at FROM sources").columns(used_at=_TIME)
    results = sa.text(
        "SELECT result, COALESCE(used_at, finished_at) AS used_at FROM builds"
        " LEFT JOIN cache_entries ON build_id = builds.id WHERE state = 'succeeded'"
    ).columns(result=sa.JSON, used_at=_TIME)
    found = [row._asdict() for row in connection.execute(uploads)]
    for result, used_at in connection.execute(results):
        found += [
            {"sha256": file["sha256"], "size": file["size"], "used_at": used_at}
            for file in result["files"]
        ]
    latest = {row["sha256"]: row for row in sorted(found, key=lambda row: row["used_at"])}
    op.bulk_insert(blobs, list(latest.values()))
