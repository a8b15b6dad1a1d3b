"""What `pulseward demo` runs besides the service."""
