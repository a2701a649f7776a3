"""Runs in Designate's environment: `designate_process.py PORT`. Its parts share a process, and so need no broker."""

import sys

import designate.cmd  # noqa: F401  It chooses threads, which must come before the services are imported.
import waitress
from designate import dnsutils, exceptions
from designate.api import wsgi
from designate.central import service as central
from designate.context import DesignateContext
from designate.objects.adapters import DesignateAdapter
from designate.producer import service as producer
from designate.worker import service as worker
from designate.worker.tasks.zone import PollForZone


def served_serial(poll):
    """What a name server that is always up to date would answer."""
    return 0 if poll.zone.action == "DELETE" else poll.storage.get_zone(admin, poll.zone.id).serial


def no_transfer(*_, **__):
    raise exceptions.XFRFailure("Zones are not transferred here")


# These are all the ways in which the worker reaches a name server, a secondary zone's primaries included.
PollForZone._get_serial, dnsutils.do_axfr, dnsutils.notify = served_serial, no_transfer, lambda *_, **__: None

port = int(sys.argv.pop())
application = wsgi.init_application()
admin = DesignateContext.get_admin_context(all_tenants=True)
parts = central.Service(), worker.Service(), producer.Service()
for part in parts:
    part.start()

own = {"host": "127.0.0.1", "port": port + 1}
pool = {
    "ns_records": [{"hostname": "ns.calor.test.", "priority": 1}],
    "nameservers": [own],
    "targets": [{"type": "fake", "masters": [own], "options": own}],
}
default = parts[0].find_pool(admin, {"name": "default"})
parts[0].update_pool(admin, DesignateAdapter.parse("YAML", pool, default))
waitress.serve(application, listen=f"127.0.0.1:{port}", threads=1)
