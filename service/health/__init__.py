"""Notices when Pulseward cannot watch its patients, and tells someone."""
