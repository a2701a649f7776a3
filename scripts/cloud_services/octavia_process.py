"""Runs in Octavia's environment: `octavia_process.py PORT --config-file FILE`.

The API and the worker share this process, because the messaging driver that needs no broker works only within one.
"""

import functools
import sys
import threading
import time

import oslo_messaging
import sqlalchemy
import waitress
from octavia.api import app
from octavia.common import constants, rpc
from octavia.compute.drivers.noop_driver import driver as no_compute
from octavia.controller.queue.v2 import endpoints
from octavia.db import api as database
from octavia.db import base_models, models
from octavia.network.drivers.neutron import allowed_address_pairs
from octavia.network.drivers.noop_driver import driver as no_network
from oslo_config import cfg
from oslo_messaging.rpc import dispatcher

# The worker waits this long before each job, so that clients meet a load balancer that is changing.
PENDING_S = 0.1
# SQLite has no row locks, which Octavia relies on. So one request or job runs at a time.
TURN = threading.Lock()

LOOKUP_TABLES = {
    models.ProvisioningStatus: constants.SUPPORTED_PROVISIONING_STATUSES,
    models.OperatingStatus: constants.SUPPORTED_OPERATING_STATUSES,
    models.HealthMonitorType: constants.SUPPORTED_HEALTH_MONITOR_TYPES,
    models.Algorithm: constants.SUPPORTED_LB_ALGORITHMS,
    models.Protocol: constants.SUPPORTED_PROTOCOLS,
    models.SessionPersistenceType: constants.SUPPORTED_SP_TYPES,
    models.AmphoraRoles: constants.SUPPORTED_AMPHORA_ROLES,
    models.LBTopology: constants.SUPPORTED_LB_TOPOLOGIES,
    models.VRRPAuthMethod: constants.SUPPORTED_VRRP_AUTH,
    models.L7RuleType: constants.SUPPORTED_L7RULE_TYPES,
    models.L7RuleCompareType: constants.SUPPORTED_L7RULE_COMPARE_TYPES,
    models.L7PolicyAction: constants.SUPPORTED_L7POLICY_ACTIONS,
    models.ClientAuthenticationMode: constants.SUPPORTED_CLIENT_AUTH_MODES,
}


def make_database() -> None:
    """Octavia's migrations do not run on SQLite, so this makes the tables and the rows that they would."""
    cfg.CONF.set_override("pool_timeout", None, "database")  # SQLite has no pool.
    engine = database.get_engine()
    # A request may write through a second session while its first has only read, so reads must take no lock.
    engine.dispatch.begin.clear()
    sqlalchemy.event.listen(
        engine, "connect", lambda connection, _: setattr(connection, "isolation_level", "IMMEDIATE")
    )
    engine.dispose()
    base_models.BASE.metadata.create_all(engine)
    nil = constants.NIL_UUID
    profile = {"id": nil, "name": "DELETED-PLACEHOLDER", "provider_name": constants.DELETED}
    rows = [
        *(model(name=name) for model, names in LOOKUP_TABLES.items() for name in names),
        models.FlavorProfile(**profile, flavor_data="{}"),
        models.Flavor(id=nil, name=profile["name"], enabled=False, flavor_profile_id=nil),
        models.AvailabilityZoneProfile(**profile, availability_zone_data="{}"),
        models.AvailabilityZone(name=nil, enabled=False, availability_zone_profile_id=nil),
    ]
    with database.session().begin() as session:
        for row in rows:
            session.add(row)
            session.flush()


def use_real_vip_ports() -> None:
    """The no-op driver invents ports, which take no floating IP and keep no subnet from being deleted."""
    neutron = allowed_address_pairs.AllowedAddressPairsDriver()
    known_subnet = functools.lru_cache(neutron.get_subnet)
    real = {
        "allocate_vip": neutron.allocate_vip,
        "deallocate_vip": lambda vip: neutron.delete_port(vip.port_id),
        "get_network": neutron.get_network,
        # Given a context, Octavia calls Neutron as the user, to check the user's rights.
        "get_subnet": lambda id, context=None: neutron.get_subnet(id, context) if context else known_subnet(id),
    }
    for name, function in real.items():
        setattr(no_network.NoopNetworkDriver, name, staticmethod(function))


def keep_drivers_state_here() -> None:
    """The no-op drivers share a database at a fixed path in /tmp."""
    for module in (no_network, no_compute):
        module.create_engine = lambda _, **options: sqlalchemy.create_engine("sqlite:///drivers.db", **options)


def start_worker() -> None:
    dispatch = dispatcher.RPCDispatcher.dispatch

    def dispatch_in_turn(self, message):
        time.sleep(PENDING_S)
        with TURN:
            return dispatch(self, message)

    dispatcher.RPCDispatcher.dispatch = dispatch_in_turn
    target = oslo_messaging.Target(topic=constants.TOPIC_AMPHORA_V2, server="localhost")
    rpc.get_server(target, [endpoints.Endpoints()]).start()


def main() -> None:
    port = sys.argv.pop(1)
    keep_drivers_state_here()
    api = app.setup_app(argv=sys.argv)
    make_database()
    use_real_vip_ports()
    start_worker()

    def serve_in_turn(environ, start_response):
        with TURN:
            return list(api(environ, start_response))

    waitress.serve(serve_in_turn, listen=f"127.0.0.1:{port}", threads=8)


main()
