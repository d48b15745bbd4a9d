"""A worker process, from its first heartbeat to handing its builds back."""

import logging
import secrets
import signal
import socket
import threading

from tensorkiln.jobs import fleet
from tensorkiln.jobs.builds import Builds
from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.keys import local_builders
from tensorkiln.settings import Settings
from tensorkiln.store.storage import Storage
from tensorkiln.worker.queues import Queues
from tensorkiln.worker.runner import Runner
from tensorkiln.worker.sandbox.exchange import Limits
from tensorkiln.worker.workspace import workspace

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    """Serve builds until SIGTERM or SIGINT."""
    stop = threading.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: stop.set())

    worker = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    storage = Storage(settings)
    engine = Engine(storage.database)
    builds = Builds(storage, engine)
    workers = fleet.Fleet(storage, engine, builds)
    limits = Limits(seconds=settings.compile_timeout, memory_bytes=settings.compile_memory_bytes)

    with workspace(storage.scratch_dir) as folder:
        runner = Runner(worker, storage, builds, limits, folder)
        queues = Queues(storage.database, worker, local_builders(), settings.workers, runner.run)

        def on_topic(topic: str) -> None:
            kind, _, name = topic.partition(":")
            if kind == "queue":
                queues.wake(name)
            elif kind == "build":
                runner.recheck(name)

        def keep_alive() -> None:
            while not retired.wait(fleet.HEARTBEAT_SECONDS):
                try:
                    workers.beat(worker, settings.workers)
                    runner.recheck()
                    runner.requeue_dropped()
                    workers.retire_silent()
                except Exception:
                    log.exception("a heartbeat failed")

        retired = threading.Event()
        workers.beat(worker, settings.workers)
        heart = threading.Thread(target=keep_alive, name="heartbeat", daemon=True)
        heart.start()
        queues.start()
        storage.bus.listen(on_topic)
        storage.bus.publish(fleet.TOPIC)
        log.info("worker %s is ready, with %d slots", worker, settings.workers)

        stop.wait()
        queues.stop_taking()
        runner.stop(settings.drain_timeout)
        retired.set()
        heart.join()
        workers.retire(worker, died=False)
