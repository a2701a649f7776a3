"""The contract that resource types meet, and the built-in types."""
