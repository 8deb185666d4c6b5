"""From a recipe and some rows to a trained model. Knows nothing of scenarios or rules."""
