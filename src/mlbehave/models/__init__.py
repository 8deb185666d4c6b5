"""The `Model` protocol, an adapter for each library and for HTTP services, and training. Knows nothing of rules."""
