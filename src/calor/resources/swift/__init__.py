"""Swift's types."""
