"""Holds the database: its tables, queries, migrations and transactions."""
