"""Fits the rhythm models to the public recordings, and cross-validates them."""
