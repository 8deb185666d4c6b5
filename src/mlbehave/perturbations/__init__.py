"""What When steps do: rows in, changed rows out. Knows nothing of behave or of a model's insides."""
