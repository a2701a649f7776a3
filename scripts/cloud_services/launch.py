"""Runs in a service's own environment: `launch.py FILE ARG...`."""

import importlib.util
import runpy
import sys

if importlib.util.find_spec("oslo_utils"):
    from oslo_utils import netutils

    # These would open a socket toward an outside address, to learn the machine's own.
    netutils.get_my_ipv4, netutils.get_my_ipv6 = lambda: "127.0.0.1", lambda: "::1"

del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
