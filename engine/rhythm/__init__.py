"""From segments and beat intervals to beats, rhythms and a heart rate."""
