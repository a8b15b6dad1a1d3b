"""Evaluates methods on a user's files, fits one, and reports on it."""
