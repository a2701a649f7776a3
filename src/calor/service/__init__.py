"""The use cases. The command line and the APIs parse their input, call these, and render the result."""
