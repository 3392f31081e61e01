"""Questions about a decision, and the choice of the radius."""
