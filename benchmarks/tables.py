"""Printing measurements as Markdown tables."""

import numpy as np

from crossbar.numeric import engineering


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*header):
    print()
    row(*header)
    print("|---" * len(header) + "|")


def seconds(measured, count=1):
    return engineering(measured.seconds / count, "s")


def memory(size):
    return f"{size / 1e6:,.0f} MB"


def against(value, target, at_most=False):
    """A ratio beside its target."""
    shown = f"{value:,.0f}×" if value >= 20 else f"{value:.3g}×"
    if target is None:
        return shown
    met = value <= target if at_most else value >= target
    return f"{shown} ({'≤' if at_most else '≥'} {target:,}{'' if met else ', MISSED'})"


def error(ours, theirs, limit, relative=True):
    """The largest difference between two answers. The run fails if it is over the limit."""
    found = np.abs(ours.answer - theirs.answer).max()
    found /= np.abs(theirs.answer).max() if relative else 1
    if not found <= limit:
        raise SystemExit(f"The answers differ by {found:.1e}, more than {limit:.0e}.")
    return f"{found:.0e}"
