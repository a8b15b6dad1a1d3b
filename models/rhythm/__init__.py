"""Beats and rhythms, from one lead of ECG or from beat intervals."""
