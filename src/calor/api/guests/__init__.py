"""The routes that guests (agents inside a stack's servers) may call, and the login that gives them a token."""
