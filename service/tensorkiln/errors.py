"""Every exception that the SDK and the runtime raise."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorkiln.schema.diagnostic import Diagnostic
    from tensorkiln.schema.problem import Problem


class KilnError(Exception):
    """The root of the tree."""


class UnreachableError(KilnError):
    """The server did not answer, after every retry."""


class WaitTimeoutError(KilnError, TimeoutError):
    """The caller's time ran out. The job carries on, and asking again joins it."""


class IntegrityError(KilnError):
    """Bytes do not match their digest."""


class ServiceError(KilnError):
    """The service answered with a problem document."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status
        self.code = problem.code

    def __str__(self) -> str:
        return str(self.problem)


class ServerError(ServiceError):
    """The service's own fault. A retry may help."""


class RequestError(ServiceError):
    """The caller's fault. The same request will fail again."""


class AccessError(RequestError):
    """No valid token, or one with the wrong role."""


class NotFoundError(RequestError):
    """No such tag, job, source or artifact."""


class ConflictError(RequestError):
    """The request contradicts the service's state, as a taken name or a stale revision does."""


class JobCancelledError(ConflictError):
    """The job was cancelled before it finished."""


class LimitError(RequestError):
    """The project stayed over its request rate or queue limit for as long as the client waited."""


class CompileError(RequestError):
    """The program is faulty, or it crashed a compiler or exceeded a compile limit."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.problem.diagnostics


class ArtifactError(KilnError):
    """A file is not an artifact, or does not hold what was asked of it."""


class IncompatibleError(ArtifactError):
    """This machine lacks the CPU features, device or runtime that an artifact needs."""


class ArgumentError(KilnError, ValueError):
    """A value passed to the SDK or to a loaded program is not what it takes."""


class ExecutionError(KilnError):
    """A loaded program failed while it ran."""


class DeprecatedTagWarning(FutureWarning):
    """A compile named a tag that an admin has deprecated."""


def error_for(problem: Problem) -> ServiceError:
    """Pick the exception that stands for a problem document."""
    if problem.status >= 500:
        return ServerError(problem)
    if problem.diagnostics:
        return CompileError(problem)
    if problem.code == "job_cancelled":
        return JobCancelledError(problem)
    by_status = {
        401: AccessError,
        403: AccessError,
        404: NotFoundError,
        409: ConflictError,
        412: ConflictError,
        429: LimitError,
    }
    return by_status.get(problem.status, RequestError)(problem)
