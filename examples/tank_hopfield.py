"""Tank and Hopfield's 4-bit analog-to-digital converter.

Its energy is lowest at the code of the input x, but other codes are stable too. Noise at the
comparators shakes the circuit out of those. The weights span 2 to 32 and must be right to
within a half, which cells with 32 levels and 3 % error cannot do.
"""

import numpy as np

import crossbar

worth = 2.0 ** np.arange(4)
print(" x  stable codes  ideal hardware      realistic")
for x in range(16):
    # (x - Σ 2^i b_i)² / 2 less a constant, with b² = b.
    q = np.outer(worth, worth) / 2 - np.diag(worth * x)
    exact, rough = (crossbar.qubo(q, name, runs=20, sweeps=50) for name in ("ideal", "realistic"))
    stable = sorted(int(code) for code in crossbar.fixed_points(exact.comparison.network) @ worth)
    found = f"{exact.answer @ worth:2.0f}, in {exact.circuit.found:2} of 20 runs"
    print(f"{x:2}  {stable!s:12}  {found}  {rough.answer @ worth:2.0f}")
    assert exact.answer @ worth == x
