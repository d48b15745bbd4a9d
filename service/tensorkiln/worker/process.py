"""A worker process, from its first heartbeat to handing its builds back."""

import logging
import secrets
import signal
import socket
import threading
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from tensorkiln.jobs import fleet
from tensorkiln.jobs.builds import Builds
from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.fairness import waiting_among
from tensorkiln.jobs.keys import local_builders
from tensorkiln.jobs.upkeep import repeating
from tensorkiln.settings import Settings
from tensorkiln.store.outage import cause_of
from tensorkiln.store.storage import Storage
from tensorkiln.worker.queues import Queues
from tensorkiln.worker.runner import Runner
from tensorkiln.worker.workspace import workspace

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    """Serve builds until SIGTERM or SIGINT."""
    stop = threading.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: stop.set())

    worker = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    storage = Storage(settings)
    storage.pair()
    engine = Engine(storage.database)
    builds = Builds(storage, engine)
    workers = fleet.Fleet(storage, engine, builds)

    with workspace(storage.scratch_dir) as folder:
        runner = Runner(worker, settings, storage, builds, folder)
        queues = Queues(
            storage.database,
            worker,
            local_builders(),
            settings.workers,
            runner.run,
            partial(waiting_among, storage.database),
        )

        def on_topic(topic: str) -> None:
            kind, _, name = topic.partition(":")
            if kind == "queue":
                queues.wake(name)
            elif (kind, name) == ("worker", worker):
                runner.reconcile()

        def beat() -> None:
            workers.beat(worker, settings.workers)

        batches = (builds.tallies.write, storage.blobs.write_uses)
        beat()
        with repeating("the heartbeat", fleet.HEARTBEAT_SECONDS, beat):
            queues.start()
            storage.bus.listen(on_topic, as_worker=True)
            storage.bus.publish(fleet.TOPIC)
            queues.look_for_work()
            log.info("worker %s is ready, with %d slots", worker, settings.workers)
            # The file is for a supervisor's probe.
            checks = ((folder / "pulse").touch, runner.reconcile, queues.look_for_work, *batches)
            with repeating("upkeep", fleet.HEARTBEAT_SECONDS, *checks):
                stop.wait()
                queues.stop_taking()
                runner.stop(settings.drain_timeout)
        try:
            workers.retire(worker)
            for write in batches:
                write()
        except SQLAlchemyError as error:
            log.warning("stopping without handing back; others will notice: %s", cause_of(error))
