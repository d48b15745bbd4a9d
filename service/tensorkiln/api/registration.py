"""Registering tags: each config is checked, then proven by a compile, and only then stored."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tensorkiln.api.compiling import submit
from tensorkiln.api.service import Service
from tensorkiln.jobs.builds import build_topic
from tensorkiln.jobs.submission import Submission
from tensorkiln.schema.build import BuildSpec, SourceRef
from tensorkiln.schema.problem import Fault, Problem, fault
from tensorkiln.schema.tag import Tag
from tensorkiln.schema.target import Target
from tensorkiln.schema.target_kinds import build_target
from tensorkiln.tags.names import check_name
from tensorkiln.tags.registry import taken
from tensorkiln.tags.trial import TRIAL_PROGRAM, TRIAL_PROJECT

# Ahead of any job: an admin is waiting, and the compile is tiny.
_TRIAL_PRIORITY = 101


async def register(
    service: Service,
    configs: Mapping[str, dict[str, Any]],
    author: str,
    override: bool,
    wait: float | None,
) -> list[tuple[Tag, bool]]:
    deadline = time.monotonic() + service.wait_seconds(wait)
    targets = {}
    for name, config in configs.items():
        check_name(name)
        with _blamed_on(name):
            targets[name] = build_target(config)
        existing = await asyncio.to_thread(service.registry.find, name)
        if existing and not override:
            raise taken(name)
    trials = {name: await _start_trial(service, target) for name, target in targets.items()}
    for name, build_id in trials.items():
        with _blamed_on(name):
            await _await_trial(service, build_id, deadline - time.monotonic())
    stored = await asyncio.to_thread(service.registry.register, targets, author, override)
    service.recent_tags.clear()
    return stored


async def _start_trial(service: Service, target: Target) -> str:
    program = service.storage.spool()
    program.write(TRIAL_PROGRAM)
    spec = BuildSpec(sources=[SourceRef(sha256=program.sha256, format="stablehlo")], target=target)
    ticket = await submit(
        service, Submission(TRIAL_PROJECT, spec, None, _TRIAL_PRIORITY), [program]
    )
    return ticket.build_id


async def _await_trial(service: Service, build_id: str, seconds: float) -> None:
    build = await service.waiters.until(
        build_topic(build_id),
        seconds,
        lambda: service.builds.get(build_id),
        lambda build: build.live_key is None,
    )
    if build.live_key is not None:
        raise fault("wait_timeout", f"its trial compile is still {build.state}; ask again")
    if build.problem:
        problem = Problem.model_validate(build.problem)
        if problem.diagnostics:
            raise fault("invalid_target", f"a trial compile failed: {problem.detail}")
        raise Fault(problem)


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except Fault as error:
        raise fault(error.problem.code, f"tag {name!r}: {error.problem.detail}") from None
