"""Puts readings in order, and before the rules."""
