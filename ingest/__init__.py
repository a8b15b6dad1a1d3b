"""From a broker's message to the readings of a batch."""
