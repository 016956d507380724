"""Files of patterns, problems and networks."""
