"""The parser for steps, with its hints, completion and reference. Knows nothing of models or pandas."""
