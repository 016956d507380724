"""The steps of `circuit/reads/conversion.py` in Triton.

A program owns a block of (outputs, reads), and works out the ADCs of each term of their sums in
turn. So no two programs add to one number, and an ADC that feeds several outputs is worked out for
each. No size or flag is specialised, so the binary that was checked serves every read.
"""

from math import pi

import triton
import triton.language as tl

from crossbar.arrays.counter import GOLDEN_STEP
from crossbar.circuit.converters import HALF

_GOLDEN_STEP = tl.constexpr(GOLDEN_STEP % 2**64)
_HALF = tl.constexpr(HALF)
_RADIANS = tl.constexpr(pi / 2**32)
_SIZES = ["adcs", "rows", "reads", "terms", "sums", "row_stride", "read_stride", "shared_count"]
_FLAGS = ["has_own", "has_read_noise", "has_adc_noise", "rounds", "skips", "masks"]
_GIVEN = ["outputs", "matrix", "volts", "squares", "rise", "features", "unit"]


@triton.jit(do_not_specialize=[*_SIZES, *_FLAGS, *_GIVEN])
def add_read(
    outputs: tl.tensor,
    matrix: tl.tensor,
    volts: tl.tensor,
    row_stride: tl.tensor,
    read_stride: tl.tensor,
    adcs: tl.tensor,
    rows: tl.tensor,
    reads: tl.tensor,
    terms: tl.tensor,
    sums: tl.tensor,
    targets: tl.tensor,
    sources: tl.tensor,
    gains: tl.tensor,
    rounds: tl.tensor,
    lowest: tl.tensor,
    highest: tl.tensor,
    has_adc_noise: tl.tensor,
    sigmas: tl.tensor,
    keys: tl.tensor,
    places: tl.tensor,
    has_read_noise: tl.tensor,
    squares: tl.tensor,
    rise: tl.tensor,
    features: tl.tensor,
    unit: tl.tensor,
    shared_count: tl.tensor,
    has_own: tl.tensor,
    skips: tl.tensor,
    by_read: tl.tensor,
    masks: tl.tensor,
    passes: tl.tensor,
    block: tl.constexpr,
    panel: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """See `TritonRead`. A program has `block` sums of `panel` reads, by `depth` rows at a time."""
    blocks = tl.cdiv(sums, block)
    own_sum = tl.program_id(0) % blocks * block + tl.arange(0, block)
    read = (tl.program_id(0) // blocks).to(tl.int64) * panel + tl.arange(0, panel)[None, :]
    is_sum = own_sum[:, None] < sums
    is_read = read < reads
    is_wanted = is_read & (tl.load(by_read + 3 * read, read < reads * skips, 1) != 0)
    on_rows = (volts + read * read_stride, row_stride, rows, is_read)
    total = tl.zeros((block, panel), outputs.dtype.element_ty)
    half = tl.full((1, 1), _HALF, total.dtype)
    term = 0
    while term < terms:
        entry = term * sums + own_sum[:, None]
        source = tl.load(sources + entry, is_sum, -1)
        adc = tl.maximum(source, 0)
        values = _product(matrix + adc * (rows + 1), on_rows, depth, False)
        if has_read_noise != 0:  # see `ReadNoiseModel.deviations`
            variance = _product(squares + adc * rows, on_rows, depth, True)
            feature = 0
            while feature < shared_count + has_own:
                crossed = rise + (shared_count + feature * adcs + adc) * (rows + 1)
                factor = values
                if feature < shared_count:
                    shared = tl.load(features + read * shared_count + feature, is_read, 0.0)
                    factor = tl.broadcast_to(shared, values.shape)
                variance += factor * _product(crossed, on_rows, depth, False)
                feature += 1
            draws = _normals(tl.load(by_read + 3 * read + 1, is_read, 0), adc)
            values += tl.sqrt(tl.where(variance < 0, 0.0, variance)) * draws * tl.load(unit)
        if has_adc_noise != 0:
            starts = tl.load(keys + adc) + tl.load(by_read + 3 * read + 2, is_read, 0)
            values += tl.load(sigmas + adc) * _normals(starts, tl.load(places + adc))
        low = tl.load(lowest + adc)
        high = tl.load(highest + adc)
        counts = (source >= 0) & is_wanted
        if masks != 0:
            in_range = (values >= low - half) & (values <= high + half)
            tl.store(passes + adc * reads + read, in_range, counts)
        if rounds != 0:  # by comparisons, which keep a NaN
            values = tl.floor(values + half)
            values = tl.where(values < low, low, tl.where(values > high, high, values))
        total += tl.load(gains + entry, is_sum, 0.0) * tl.where(counts, values, 0.0)
        term += 1
    outputs += tl.load(targets + own_sum[:, None], is_sum, 0) * reads + read
    tl.store(outputs, tl.load(outputs, is_sum & is_wanted) + total, is_sum & is_wanted)


@triton.jit
def _product(
    matrix: tl.tensor, on_rows: tl.tensor, depth: tl.constexpr, of_squares: tl.constexpr
) -> tl.tensor:
    """Some rows of a matrix times the volts' squares, or else affine in the volts."""
    volts, row_stride, rows, is_read = on_rows
    total = tl.zeros((matrix.shape[0], volts.shape[1]), matrix.dtype.element_ty)
    first = 0
    while first < rows:
        row = first + tl.arange(0, depth).to(tl.int64)
        weights = tl.load(matrix + row[None, :], row[None, :] < rows, 0.0)
        inputs = tl.load(volts + row[:, None] * row_stride, (row[:, None] < rows) & is_read, 0.0)
        if of_squares:
            inputs *= inputs
        # Triton's default is TF32.
        total = tl.dot(weights, inputs, total, input_precision="ieee", out_dtype=total.dtype)
        first += depth
    if not of_squares:
        total += tl.load(matrix + rows)
    return total


@triton.jit
def _normals(starts: tl.tensor, place: tl.tensor) -> tl.tensor:
    """Those at some places of the sequences with these unmixed starts. See `plain_normals`."""
    steps = (place // 2 + 1).to(tl.uint64) * _GOLDEN_STEP
    word = _mixed(_mixed(starts.to(tl.uint64)) + steps)
    for_radius = (word >> 32).to(tl.int32)
    uniform = ((for_radius & 0x7FFFFFFF).to(tl.float32) + 0.5) * 2.0**-31
    radius = tl.sqrt(-2 * tl.log(uniform))
    angle = word.to(tl.int32).to(tl.float32) * _RADIANS
    wave = tl.where(place % 2 == 0, tl.sin(angle), tl.cos(angle))
    return tl.where(for_radius < 0, -radius, radius) * wave


@triton.jit
def _mixed(word: tl.tensor) -> tl.tensor:
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9
    word = (word ^ (word >> 27)) * 0x94D049BB133111EB
    return word ^ (word >> 31)
