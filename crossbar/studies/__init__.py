"""Questions asked of a circuit: each function here is the body of one command."""
