"""The one HTTP application: tokens, hosts, rate limits and health."""
