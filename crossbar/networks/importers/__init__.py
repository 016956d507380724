"""Networks from models that were trained elsewhere."""
