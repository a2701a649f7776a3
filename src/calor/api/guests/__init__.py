"""The routes that a guest's token opens, and the login that gives one."""
