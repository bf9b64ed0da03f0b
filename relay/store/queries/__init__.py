"""The SQL on a message's way, from storing it to posting its answer. There is one module for each table.

Each query is a named function around one SQL statement that both SQLite and PostgreSQL accept. It returns plain
values or named tuples, because building ORM objects costs many times what the statement does. A query that changes a
row takes the loaded row, and updates that too.

Code that runs rarely, such as controls and the CLI, uses the ORM directly.
"""
