"""Telling trouble that will pass, in the database, the blob store or a disk, from any other."""

import errno

import sqlalchemy as sa
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

from tensorkiln.schema.problem import Fault, fault

# Neither obstore nor SQLAlchemy gives these a type. In order: any system call, a quota,
# SQLite, and an S3 server.
_FULL = ("No space left on device", "quota exceeded", "disk is full", "507 Insufficient Storage")


def outage_fault(error: BaseException) -> Fault | None:
    """What to tell a caller, if `error` is such trouble."""
    is_database = isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError) or (
        isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated
    )
    if isinstance(error, OSError):
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT) or _FULL[0] in str(error)
    else:
        said = cause_of(error) if is_database else str(error)
        is_full = (is_database or isinstance(error, BaseError)) and any(s in said for s in _FULL)
    if is_full:
        return fault("insufficient_storage", "the service's storage is full; nothing was lost")
    if is_database:
        return fault("not_ready", "the database does not answer; ask again")
    # Waiting mends no credentials, and a build that waited on them would be compiled for ever.
    is_refusal = isinstance(error, PermissionDeniedError | UnauthenticatedError)
    if isinstance(error, BaseError) and not is_refusal:
        return fault("not_ready", "the blob store does not answer; ask again")
    return None


def cause_of(error: BaseException) -> str:
    """One line for a log, without the statement and its parameters."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]
