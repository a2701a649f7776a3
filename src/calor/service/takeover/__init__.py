"""Taking a live stack over from a running Heat. `engine/existing_objects.py` then makes the records."""
