"""Policies: rules in Rego that a plan must pass. Open Policy Agent's `opa` program evaluates them."""
