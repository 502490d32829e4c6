"""Signers, and the keystore that holds their keys encrypted."""
