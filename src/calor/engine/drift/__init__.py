"""Changes that were made to objects by hand, outside calor."""
