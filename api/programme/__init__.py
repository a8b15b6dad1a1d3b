"""The routes with which a clinic runs a monitoring programme."""
