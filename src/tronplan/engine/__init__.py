"""Carries a Plan out: rentals, one outbox for every transaction, and reconciliation with the chain."""
