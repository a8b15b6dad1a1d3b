"""Synthetic heartbeats, and the patches and chest straps that sense them."""
