"""Carries a Plan out: orders, one outbox for every transaction, and reconciliation with the chain."""
