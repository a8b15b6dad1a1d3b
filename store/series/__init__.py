"""Measurements, estimates and scores over time, in InfluxDB or SQLite."""
