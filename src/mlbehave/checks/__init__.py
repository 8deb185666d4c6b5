"""The analyses that are no plain comparison: slices, leakage, drift, importance, latency and others."""
