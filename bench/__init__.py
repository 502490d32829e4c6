"""The figures of docs/figures.md, each measured beside its target."""
