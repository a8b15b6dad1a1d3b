"""Scores that follow from a patient's readings by a fixed formula. Each has a file."""
