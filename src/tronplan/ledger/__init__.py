"""Applies one transaction to a state and bills it. The planner and the sandbox share it. No I/O."""
