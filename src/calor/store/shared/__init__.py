"""State that a team shares, in Swift, S3 or PostgreSQL. docs/shared-state.md describes the design and the format."""
