"""Counts requests to the cloud, from its access logs or from calor's metrics."""

import re
import time
from collections import Counter
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

_LINE = re.compile(r'"(?P<method>[A-Z]+) (?P<path>\S+) HTTP/[\d.]+" \d+ \S+ "[^"]*" "(?P<agent>[^"]*)"')
# User agents whose requests are not counted. Nova's calls through python-neutronclient and the like look just like
# Heat's, so they are counted, for both Heat and calor.
_SERVICES = ("nova", "cinder", "neutron", "glance", "placement")
_READS = ("GET", "HEAD")
LOGGED = "logged: all in the access logs but those whose user agent names another service; own: calor's alone"


class Logs:
    def __init__(self, paths: list[Path]) -> None:
        self._offsets = {path: path.stat().st_size for path in paths}

    def take(self) -> Counter[str]:
        """The requests since the last call. A login is not a write."""
        time.sleep(0.5)  # A request is logged after its reply.
        counts = Counter({"logged requests": 0, "own requests": 0, "own writes": 0})
        for path, offset in self._offsets.items():
            with path.open("rb") as log:
                log.seek(offset)
                text, self._offsets[path] = log.read().decode(errors="replace"), log.tell()
            for line in _LINE.finditer(text):
                counts["logged requests"] += not line["agent"].startswith(_SERVICES)
                if line["agent"].startswith("calor"):
                    counts["own requests"] += 1
                    counts["own writes"] += line["method"] not in _READS and "/auth/tokens" not in line["path"]
        return counts


class Metrics:
    def __init__(self, url: str) -> None:
        self._url = url
        self._last = self._totals()

    def take(self) -> Counter[str]:
        """The requests since the last call. Keystone's are not writes here, since logins cannot be told apart."""
        before, self._last = self._last, self._totals()
        return Counter({name: total - before[name] for name, total in self._last.items()})

    def _totals(self) -> Counter[str]:
        totals = Counter({"own requests": 0, "own writes": 0})
        for family in text_string_to_metric_families(requests.get(f"{self._url}/metrics").text):
            for name, labels, value, *_ in family.samples:
                if name == "calor_cloud_requests_total":
                    totals["own requests"] += int(value)
                    if labels["method"] not in _READS and labels["service"] != "identity":
                        totals["own writes"] += int(value)
        return totals
