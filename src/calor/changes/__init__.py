"""Planning, checking and storing every request that changes a stack. Start reading at `pipeline.py`."""
