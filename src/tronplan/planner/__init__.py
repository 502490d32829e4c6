"""Intent, state and quotes in; a Plan out."""
