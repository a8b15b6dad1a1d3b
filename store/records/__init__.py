"""Queries on the SQL tables, with a file for each kind of record."""
