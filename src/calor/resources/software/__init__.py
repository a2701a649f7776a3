"""Types that interact with agents inside servers: wait conditions, software deployments, and their credentials."""
