"""The running service: the commit loop, its recovery, and all that runs beside it."""
