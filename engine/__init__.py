"""A batch and commands in, a result out, with no I/O."""
