"""Alembic's entry point. `Database` hands it a connection that holds the write lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="tronplan_version")
with context.begin_transaction():
    context.run_migrations()
