"""calor from Python: a front end over `Backend`, as the command line is. The package `calor` exports its names."""

import logging

# Without a handler, `logging` would print warnings to the program's standard error.
for _name in ("calor", "keystoneauth"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
