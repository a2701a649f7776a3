"""The one way in: every request that changes a stack is planned, checked and stored here."""
