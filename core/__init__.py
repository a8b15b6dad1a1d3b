"""The vocabulary: vitals, units, readings, clinical fields, time and state tables."""
