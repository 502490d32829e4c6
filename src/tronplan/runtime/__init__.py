"""The one context object, and how a configuration gives rise to it."""
