"""Taking a live stack over from a running Heat. `engine/adoption` then makes the records."""
