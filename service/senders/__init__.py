"""Take what a commit has stored on to the series store and the pagers."""
