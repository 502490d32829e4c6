"""The configuration file, the environment and the built-in networks."""
