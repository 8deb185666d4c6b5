"""The vocabulary: each way to write a value, statistic, test or rule, and the node that it builds."""

from importlib import import_module

_OF_RULES = "values", "metrics", "operands", "sides", "rules", "row_tests", "rows", "shares", "endings", "claims"
for _module in *_OF_RULES, "statements", "between_groups", "reasons", "changes", "texts", "inspections":
    import_module(f"{__name__}.{_module}")
