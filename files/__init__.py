"""Users' tables and recordings, as they save them."""
