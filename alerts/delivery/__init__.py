"""Sends a page to a destination. Each kind of destination has a file."""
