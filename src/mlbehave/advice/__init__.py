"""Helps people write scenarios: vets them unrun, drafts them from a model, and plants faults to see what they miss."""
