"""Waveforms and episodes of rhythm. They are in SQL, and so in each commit and each backup."""
