"""Runs a model over rows under a change, a batch at a time, and remembers the answers. Knows nothing of rules."""
