"""calor's own routes, for its command line and its console."""
