"""The public library, and the one place where configuration is read and the parts are wired together."""
