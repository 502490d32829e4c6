"""Payments under kill -9 and a faulty network, counted on the chain. `python -m soak --help` lists the options."""
