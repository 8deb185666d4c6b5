"""The nodes of the expression tree, and their evaluation against a scenario's columns and predictions."""
