"""The part of the schema that keeps storage bounded and figures counted."""

import sqlalchemy as sa

from tensorkiln.store.tables import cache_entries, metadata

__all__ = ["blobs", "facts", "metadata", "pins", "tallies"]

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("used_at", cache_entries.c.used_at.type, nullable=False),
    sa.Index("blobs_by_use", "used_at", "sha256"),
)

# One row for each blob of a pinned job.
pins = sa.Table(
    "pins",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="pins_job"), primary_key=True),
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Index("pins_by_blob", "sha256"),
)

# Running totals for the whole service, which outlive both processes and job rows.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),
    sa.Column("total", sa.Double, nullable=False),
)

facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
