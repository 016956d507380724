"""What a network is, and what it recalls with no circuit in the way."""
