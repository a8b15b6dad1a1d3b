"""Sends a simulated ward, or a recording, to a broker at its own pace."""
