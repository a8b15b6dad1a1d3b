"""One rule to a file: evidence in, findings out."""
