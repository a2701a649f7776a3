"""Runs in Aodh's environment: `aodh_process.py PORT SETTINGS`. Its parts share a process, and so need no broker."""

import json
import sys
import threading
from datetime import UTC, datetime
from urllib.parse import urlsplit

import waitress
import webob
import webob.dec
from aodh import evaluator, notifier, service, storage
from aodh.api import app


@webob.dec.wsgify
def gnocchi(request):
    """What Aodh asks of Gnocchi. Only the metric `always_50` has measures, and only as an aggregate."""
    if request.path.rstrip("/") == "/v1/capabilities":
        return webob.Response(json={"aggregation_methods": ["mean", "min", "max", "sum", "count", "last", "rate:mean"]})
    if request.path == "/v1/aggregates" and "always_50" in json.dumps(request.json):
        measure = [datetime.now(UTC).isoformat(), float(request.params.get("granularity", 60)), 50.0]
        return webob.Response(json={"measures": {"aggregated": [measure]}})
    return webob.Response(status=404, json={"code": 404, "description": "No such metric"})


def notify_on_loopback(notifiers, action, *details, notify=notifier.AlarmEndpoint._handle_action):
    if urlsplit(action).hostname == "127.0.0.1":
        notify(notifiers, action, *details)


port, settings = int(sys.argv[1]), sys.argv[2]
conf = service.prepare_service(argv=[], config_files=[settings], with_gmr=False)
storage.get_connection_from_config(conf).upgrade()
threading.Thread(target=waitress.create_server(gnocchi, listen=f"127.0.0.1:{port + 1}").run, daemon=True).start()
notifier.AlarmEndpoint._handle_action = staticmethod(notify_on_loopback)
parts = notifier.AlarmNotifierService(0, conf), evaluator.AlarmEvaluationService(0, conf)
waitress.serve(app.load_app(conf), listen=f"127.0.0.1:{port}", threads=1)
