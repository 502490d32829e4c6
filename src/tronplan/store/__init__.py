"""Our tables, which are the only truth about plans and runs."""
