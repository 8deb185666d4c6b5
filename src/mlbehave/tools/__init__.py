"""The `mlbehave` command and its editor. `cli.py` names the function behind each command."""
