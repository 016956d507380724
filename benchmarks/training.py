"""The tables of a transformer, beside aihwkit-lightning and the last release."""

import io
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import measure, together
from benchmarks.tables import against, memory, row, seconds, table

RELEASE = "c53d964"
_ROUNDS = 2
_WORK = {
    "Forward, exact wires": (False, ["wires"], 0.5),
    "The same with each cell's read noise": (False, ["wires", "noise"], 1.5),
    "Training step, fresh errors, no wires": (True, [], 0.6),
    "Training step through exact wires": (True, ["wires"], 2),
}
_GPT2 = (768, 1024, 128)
_OTHERS = ((512, 512, 256), (320, 2048, 100), (64, 64, 128))
"""Each is a block's width, the tokens, and the side of a tile."""
_LARGEST_NOISY_TILE = 128
"""Larger ones may fail the check of the noise's model, and solving each read takes minutes."""


def transformer(options):
    from benchmarks import transformer as work  # which needs PyTorch

    def compared(shape, rounds):
        names = [name for name in _WORK if "noise" not in name or shape[2] <= _LARGEST_NOISY_TILE]
        jobs = {name: _WORK[name][:2] for name in names}
        jobs |= {trains: (trains, None) for trains in (False, True)}
        # In turns, as the machine's speed drifts.
        by_round = [
            [measure(work.block, *shape, *job, options.device) for job in jobs.values()]
            for _ in range(rounds)
        ]
        runs = dict(zip(jobs, map(together, *by_round), strict=True))
        return {name: (runs[name], runs[_WORK[name][0]]) for name in names}

    table("One GPT-2 block", "Ours", "aihwkit-lightning", "Ratio (target)", "Our peak memory")
    for name, (ours, peer) in compared(_GPT2, 1 if options.quick else _ROUNDS).items():
        trains, _, target = _WORK[name]
        times = (seconds(each, work.STEPS if trains else 1) for each in (ours, peer))
        row(name, *times, against(ours.seconds / peer.seconds, target, True), memory(ours.peak))
    if options.quick:
        return
    table("Width, tokens, tiles", *_WORK)
    for shape in _OTHERS:
        pairs = compared(shape, 1).items()
        ratios = {name: against(ours.seconds / peer.seconds, None) for name, (ours, peer) in pairs}
        row("{}, {:,}, {}²".format(*shape), *(ratios.get(name, "-") for name in _WORK))


def programming(options):
    from benchmarks import deep, transformer

    if options.quick:
        return
    archive = ["git", "-C", Path(__file__).parents[1], "archive", RELEASE, "crossbar"]
    sources = subprocess.run(archive, stdout=subprocess.PIPE, check=True).stdout
    job = (transformer.programming, ["wires"], deep.LIKE_THE_PEERS)
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(sources)) as files:
        files.extractall(folder, filter="data")
        before = measure(*job, package=folder)
    table(
        "Programming distilgpt2 on wired tiles", "Time", "Of the release's (target)", "Peak memory"
    )
    row("The release", seconds(before), "-", memory(before.peak))
    for title, now, target in (
        ("Without the remedies, as the release", measure(*job), 0.1),
        ("With them, and converters", measure(job[0], ["wires", "converters"], {}), None),
    ):
        row(
            title,
            seconds(now),
            against(now.seconds / before.seconds, target, True),
            memory(now.peak),
        )
