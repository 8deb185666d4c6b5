"""The `mlbehave` command."""
