"""A result: its tables, notices and folder."""
