"""What the server keeps, in SQLite or in PostgreSQL."""
