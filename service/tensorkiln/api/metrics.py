"""What `/metrics` reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

from tensorkiln.jobs.fleet import Fleet


class Metrics:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._registry = registry = CollectorRegistry()
        self.submissions = Counter(
            "kiln_submissions", "Compile requests, by how met.", ["cache"], registry=registry
        )
        self.problems = Counter(
            "kiln_problems", "Error replies, by code.", ["code"], registry=registry
        )
        self._builds = Gauge("kiln_builds", "Unfinished builds.", ["state"], registry=registry)
        self._slots = Gauge("kiln_worker_slots", "Live workers' slots.", registry=registry)

    def render(self) -> bytes:
        for state, count in self._fleet.count_builds().items():
            self._builds.labels(state).set(count)
        self._slots.set(self._fleet.roster().slots)
        return generate_latest(self._registry)
