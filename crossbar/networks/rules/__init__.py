"""Learning rules: each turns patterns into a Network and knows nothing of circuits.

Tables hold one example a row. A weight matrix holds one neuron a row, and where it includes the
biases they are its last column, which a constant input of 1 multiplies.
"""
