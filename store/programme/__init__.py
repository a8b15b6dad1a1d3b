"""The records of a monitoring programme: rotas, loans of devices, and the daily work."""
