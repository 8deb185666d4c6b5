"""The model card, made from results alone."""

MARK = "<!-- A model card, written by mlbehave. The next run replaces it. -->"
