"""Types that guests take part in: wait conditions, software deployments, and their credentials."""
