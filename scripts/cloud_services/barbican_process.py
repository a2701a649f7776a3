"""Runs in Barbican's environment: `barbican_process.py PORT PASTE_FILE`. Its own entry point insists on /etc."""

import sys

import waitress
from paste import deploy

port, paste = sys.argv[1:]
del sys.argv[1:]
# One request at a time, since each is a transaction and SQLite has one writer.
waitress.serve(deploy.loadapp(f"config:{paste}"), listen=f"127.0.0.1:{port}", threads=1)
