"""The OpenStack HTTP client."""
