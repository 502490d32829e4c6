"""The types that the other folders pass to each other. No I/O."""
