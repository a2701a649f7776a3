"""Several `calor serve` on one PostgreSQL, with Temporal deciding which of them drives each stack."""
