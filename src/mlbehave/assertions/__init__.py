"""Rules that compare: from the tree of a Then step to its evidence."""
