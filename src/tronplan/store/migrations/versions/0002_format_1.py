"""The oldest tables that can be stored anywhere. Nothing makes them: a new database is made from `store/tables.py`."""

revision = "0002"
down_revision = None
