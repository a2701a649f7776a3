"""Types whose objects exist only in calor, such as groups, configs and values."""
