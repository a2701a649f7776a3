"""What must change. Everything here is pure: the cloud is known only through the facts passed in."""
