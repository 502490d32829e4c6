"""A local TRON chain that answers as java-tron does, with its own contracts and energy providers."""
