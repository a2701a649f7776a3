"""The built-in resource types, one package to a service."""
