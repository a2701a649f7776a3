"""Heat's orchestration API."""
