"""Several measurements as one device, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from crossbar.errors import InputError, parameter
from crossbar.fitting.curves import CurveFit, fit_curves
from crossbar.fitting.iv import IvFit, fit_iv
from crossbar.fitting.levels import LevelFit, fit_levels
from crossbar.fitting.measurements import IvSweep, LevelReadings, PulseCurves, UpdateTable
from crossbar.fitting.options import FitOptions, Given
from crossbar.fitting.reading import Read, read_measurements
from crossbar.fitting.roles import SAME_VOLTS
from crossbar.fitting.tables import TableFit, fit_tables
from crossbar.hardware.files import partial_toml
from crossbar.hardware.spec import Hardware
from crossbar.io.disk import PathLike
from crossbar.io.outputs import write_file

Part = LevelFit | IvFit | CurveFit | TableFit
T = TypeVar("T")

_OPTIONS_OF: Mapping[str, Sequence[str]] = {
    "iv": ("v_read", "max_volts", "symmetric"),
    "curves": ("g_range",),
}


@dataclass(frozen=True, eq=False, repr=False)
class DeviceFit:
    """The result of `fit`.

    Attributes:
        hardware: ideal but for the fitted `keys`.
        parts: the fit of each kind of measurement: `levels`, `iv`, and `curves` or `tables`.
        inputs: for each file, what was found in it.
    """

    hardware: Hardware
    keys: tuple[str, ...]
    parts: Mapping[str, Part]
    inputs: tuple[str, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<DeviceFit: {'; '.join(part.scope for part in self.parts.values())}>"

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar fit --json` prints."""
        settings = self.hardware.to_dict()
        return {
            "settings": {key: settings[key] for key in self.keys},
            "validation": {name: part.validation for name, part in self.parts.items()},
            "notes": list(self.notes),
        }


def fit(*paths: PathLike, **options: Any) -> DeviceFit:
    """A device from files of programmed levels, I-V sweeps, pulse curves or update tables.

    Args:
        options: those of `crossbar fit`, such as `up=1, down=2, g_range=(4e-6, 12e-6)`.

    Example:
        >>> device = crossbar.fit("circuits/pulse-curves.csv")
        >>> device.hardware.pulse.law, list(device.parts)
        ('table', ['curves'])
    """
    chosen = FitOptions(**options)
    files = read_measurements(paths, chosen)
    parts: dict[str, Part] = {}
    notes = [note for file in files for note in file.notes]
    if readings := _of_kind(files, LevelReadings):
        parts["levels"] = fit_levels(readings, chosen.seed)
    used = {option for file in files for option in file.used}
    if curves := _of_kind(files, PulseCurves):
        if chosen.symmetric and len({run.direction for x in curves for run in x.runs}) == 1:
            curves += [each.mirrored() for each in curves]
            notes.append("The curve of the other direction is taken to be this one's mirror image.")
            used.add(("symmetric", None))
        parts["curves"] = fit_curves(curves, chosen.g_range)
    if tables := _of_kind(files, UpdateTable):
        if curves:
            raise InputError("pulse curves and update tables both give the steps; give one kind")
        parts["tables"] = fit_tables(tables)
    if sweeps := _of_kind(files, IvSweep):
        parts["iv"] = law = fit_iv(sweeps, _at_the_cells_v_read(files, chosen))
        notes += law.notes
        if (readings or curves) and not (chosen.v_read or any(file.v_read for file in files)):
            notes.append(
                f"The cells are taken to have been read at {law.v_read:g} V; if they were not, "
                "give their read voltage."
            )
    _refuse_unused(chosen, parts, used)

    settings = _range_settings(parts, notes)
    for part in parts.values():
        settings |= part.settings
    inputs = tuple(f"{file.source}: {file.how}" for file in files)
    return DeviceFit(Hardware().set(settings), tuple(settings), parts, inputs, tuple(notes))


def _of_kind(files: Sequence[Read], kind: type[T]) -> list[T]:
    return [file.measurement for file in files if isinstance(file.measurement, kind)]


def _at_the_cells_v_read(files: Sequence[Read], options: FitOptions) -> FitOptions:
    """A nonlinear cell's conductance holds at one voltage, so the law must be tied to that."""
    volts = [file.v_read for file in files if file.v_read]
    if not volts:
        return options
    if options.symmetric:
        volts = list(map(abs, volts))
    v_read = options.v_read or volts[0]
    if v_read < 0 or not np.allclose(volts, v_read, rtol=SAME_VOLTS):
        listed = ", ".join(f"{each:g}" for each in dict.fromkeys([*volts, v_read]))
        raise InputError(
            f"an I-V sweep needs one positive read voltage for all the cells, not {listed} V"
        )
    return replace(options, v_read=v_read)


def _refuse_unused(options: FitOptions, parts: Mapping[str, Part], used: set[Given]) -> None:
    for kind, names in _OPTIONS_OF.items():
        for name in names:
            if getattr(options, name) and kind not in parts and (name, None) not in used:
                raise InputError(parameter(name), " has no effect on these files; leave it out")


def _range_settings(parts: Mapping[str, Part], notes: list[str]) -> dict[str, Any]:
    """The conductances that all the measurements cover. A sweep's count only on their own."""
    ranges = {name: part.g_range for name, part in parts.items() if part.g_range}
    if len(parts) > 1:
        ranges.pop("iv", None)
    if not ranges:
        notes.append("The sweep shows one state, so its shape is taken for any conductance.")
        return {}
    low = max(each[0] for each in ranges.values())
    high = min(each[1] for each in ranges.values())
    levels = parts.get("levels")
    if isinstance(levels, LevelFit):  # the ends must be levels, as weights of 0 and 1 get them
        inside = [float(level) for level in levels.levels if low <= level <= high]
        low, high = (inside[0], inside[-1]) if inside else (high, high)
    if low >= high:
        spans = (f"the {name} {ends[0]:.3g} to {ends[1]:.3g} S" for name, ends in ranges.items())
        raise InputError(f"these are not of one device, as {' and '.join(spans)} share no range")
    return {"cell.g_min": low, "cell.g_max": high}


def write_device(device: DeviceFit, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the fitted keys as a hardware file.

    Args:
        overwrite: also replace a file that crossbar did not write, or that has changed since.

    Example:
        >>> crossbar.write_device(crossbar.fit("circuits/pulse-curves.csv"), "device.toml")
        >>> crossbar.read_hardware("device.toml").pulse.law
        'table'
    """
    comments = [f"Fitted to {part.scope}: {part.verdict}." for part in device.parts.values()]
    write_file(path, partial_toml(device.hardware, device.keys, comments), overwrite)
