"""The sentences and the phrases that they share. Knows nothing of models or pandas."""
