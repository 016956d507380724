"""The circuit equations, solved exactly with NumPy and SciPy."""
