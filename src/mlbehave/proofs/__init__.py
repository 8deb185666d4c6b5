"""Proving that no possible row breaks a rule, from a model's trees or coefficients."""
