"""What `/metrics` reports: this process's own counts, and the whole service's from the database."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy.exc import SQLAlchemyError

from tensorkiln.jobs.fleet import Fleet
from tensorkiln.jobs.tallies import SECONDS_BOUNDS, Tallies
from tensorkiln.settings import Settings
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import now


class Metrics(Collector):
    def __init__(self, settings: Settings, storage: Storage, fleet: Fleet) -> None:
        self._fleet, self._blobs, self._cap = fleet, storage.blobs, settings.max_storage_bytes
        self._tallies = Tallies(storage.database)
        self._registry = registry = CollectorRegistry()
        self.submissions = Counter(
            "kiln_submissions", "Compile requests, by how met.", ["cache"], registry=registry
        )
        self.hits = self.submissions.labels("hit")
        self.problems = Counter(
            "kiln_problems", "Error replies, by code.", ["code"], registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> list[Metric]:
        try:
            shared = [*self._levels(), *self._totals()]
        except SQLAlchemyError:
            shared = []
        return [GaugeMetricFamily("kiln_database_up", "1 if it answered.", bool(shared)), *shared]

    def _levels(self) -> Iterator[Metric]:
        roster, waiting, moment = self._fleet.roster(), self._fleet.waiting(), now()
        yield _gauges("kiln_builds", "Unfinished builds.", "state", self._fleet.count_builds())
        idle = dict.fromkeys(roster.builders, 0)
        depths = {queue: line.builds for queue, line in waiting.items()}
        yield _gauges("kiln_queue_depth", "Builds waiting.", "queue", idle | depths)
        ages = {queue: (moment - line.since).total_seconds() for queue, line in waiting.items()}
        yield _gauges("kiln_queue_age_seconds", "The longest wait so far.", "queue", idle | ages)
        yield GaugeMetricFamily("kiln_worker_slots", "Live workers' slots.", roster.slots)
        yield GaugeMetricFamily("kiln_storage_bytes", "Stored blobs.", self._blobs.usage()[1])
        yield GaugeMetricFamily("kiln_storage_cap_bytes", "Where eviction starts.", self._cap)

    def _totals(self) -> Iterator[Metric]:
        totals = self._tallies.read()
        ended = CounterMetricFamily(
            "kiln_builds_ended", "By succeeded, cancelled or the failure's code.", labels=["cause"]
        )
        for cause, count in totals["ended"].items():
            ended.add_metric([cause], count)
        yield ended
        stages = HistogramMetricFamily(
            "kiln_stage_seconds", "Time in the queue and in each compile stage.", labels=["stage"]
        )
        for stage, seconds in totals["seconds"].items():
            counts = accumulate(totals[f"within {bound}"].get(stage, 0) for bound in SECONDS_BOUNDS)
            buckets = list(zip(map(floatToGoString, SECONDS_BOUNDS), counts, strict=True))
            stages.add_metric([stage], buckets, seconds)
        yield stages


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family
