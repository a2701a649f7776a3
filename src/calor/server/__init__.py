"""`calor serve`: the API and the engine put together as one process."""
