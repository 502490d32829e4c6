"""What users ask for: reading an intent, and the six actions."""
