"""What the steps have said so far, and the answers that follow from it."""
