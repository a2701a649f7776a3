"""Runs in a service's own environment: `launch.py script FILE ARG...` or `launch.py wsgi MODULE PORT ARG...`."""

import importlib
import importlib.util
import runpy
import sys

if importlib.util.find_spec("oslo_utils"):
    from oslo_utils import netutils

    # These would open a socket toward an outside address, to learn the machine's own.
    netutils.get_my_ipv4, netutils.get_my_ipv6 = lambda: "127.0.0.1", lambda: "::1"

if sys.argv[1] == "script":
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
else:
    import waitress

    module, port = sys.argv[2:4]
    sys.argv[:4] = [module]
    waitress.serve(importlib.import_module(module).application, listen=f"127.0.0.1:{port}", threads=8)
