"""The native engine against badcrossbar, set-up included and nothing cached between repeats."""

import logging
import time

import badcrossbar
import numpy as np

import crossbar

SIZE, INPUTS, SEGMENT, TARGET = 256, 1000, 2.0, 100


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main():
    logging.disable()  # badcrossbar turns on logging when it is imported
    rng = np.random.default_rng(0)
    g, v = rng.uniform(10e-6, 100e-6, (SIZE, SIZE)), rng.uniform(0, 0.2, (INPUTS, SIZE))
    array = crossbar.Array
    runs = [timed(lambda: array(g, SEGMENT, SEGMENT).currents(v)) for _ in range(5)]
    ours, currents = float(np.median([seconds for seconds, _ in runs])), runs[0][1]
    peer, solution = timed(
        lambda: badcrossbar.compute(v.T, 1 / g, SEGMENT, node_voltages=False, all_currents=False)
    )
    error = np.abs(currents - solution.currents.output).max() / np.abs(currents).max()
    print(f"{SIZE}x{SIZE}, {INPUTS} inputs: native {ours:.3f} s, badcrossbar {peer:.1f} s")
    print(f"{peer / ours:.0f} times faster (target {TARGET}); error {error:.1e} of the largest")
    if error > 1e-9:
        raise SystemExit("the answers differ")


main()
