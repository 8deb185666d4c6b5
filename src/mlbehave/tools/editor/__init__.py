"""`mlbehave edit`: a local page for writing and trying scenarios. It holds no checking logic of its own."""
