"""Users' SPICE model files, read as data: their statements, what is allowed, and one subcircuit."""
