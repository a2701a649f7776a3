"""SQL tables and their migrations."""
