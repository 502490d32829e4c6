"""JSON in, a rule's terms out. Every mistake is collected, so that one answer can report them all."""
