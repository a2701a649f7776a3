"""The use cases. Front ends parse their input, call these, and render what comes back."""
