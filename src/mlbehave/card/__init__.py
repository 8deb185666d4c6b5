"""The model card, made from results alone."""
