"""The vocabulary: each way to write a value, statistic, test or rule, and the node that it builds."""

from importlib import import_module

for _module in "values", "metrics", "rules", "reasons", "changes", "texts", "inspections":
    import_module(f"{__name__}.{_module}")
