"""Types that live in calor itself."""
