"""Alembic runs this for `relay.store.migrate`, inside that module's transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
