"""Learning rules: each turns patterns into a Network and knows nothing of circuits."""
