"""Several servers on one PostgreSQL, with Temporal deciding which of them drives each stack."""
