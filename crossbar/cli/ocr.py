"""`crossbar ocr`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    EngineName,
    EngineOptions,
    Json,
    OptionalOut,
    Overwrite,
    RealisticOptions,
    Repeated,
    Seed,
)
from crossbar.cli.output import checked_writer, present
from crossbar.errors import InputError
from crossbar.io.images import is_images
from crossbar.io.layout import TableLayout, parse_shape
from crossbar.io.outputs import Output
from crossbar.networks.files.alphabet import HELD_OUT, TYPEFACES, alphabet
from crossbar.networks.files.patterns import BY_THE_RULES, read_laid_out
from crossbar.networks.files.scans import fitted_images, read_examples, read_glyphs
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.studies.ocr import NETWORKS, ocr
from crossbar.studies.saved_recognisers import INDEX, load_recognisers, recogniser_files

_MAX_PIXELS = 32 * 32
"""Without --size, larger images are scaled down."""
_DEFAULT_FOLDER = Path("crossbar-ocr")


def command(
    examples: Path | None = None,
    /,
    *,
    unseen: Path | None = None,
    size: str | None = None,
    typefaces: str | None = None,
    networks: str | None = None,
    param: Repeated = None,
    vary: Repeated = None,
    augment: int = 0,
    studies: bool = True,
    read: Path | None = None,
    load: Path | None = None,
    out: OptionalOut = None,
    engine: EngineName = "native",
    hardware: RealisticOptions = RealisticOptions(),
    seed: Seed = 0,
    limits: EngineOptions = EngineOptions(),
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Train character recognisers, and test them and their circuits.

    Args:
        examples: Labelled two-level glyphs. By default, the built-in alphabet.
        unseen: The same characters in shapes that are not trained on. For the built-in
            alphabet, the round typeface.
        size: The examples' WIDTHxHEIGHT, such as 7x9. Images are cropped and scaled to it; by
            default, those over 32x32 to 7x9.
        typefaces: The built-in ones to train on; by default plain,bold,square,serif.
        networks: The rules to train; by default olam,backprop,perceptron,adaline,lam. There are
            also pocket, wiener, nearest and interpolative.
        param: A learning parameter, such as backprop.hidden=20. Repeatable. For their names and
            meaning, see 'crossbar train NETWORK --help'.
        vary: One such parameter's values to plot, such as backprop.momentum=0,0.5,0.9.
        augment: Also train on this many copies of each glyph with each perturbation.
        studies: Compare the variants, orders of presentation and rates of back-propagation.
        read: Your own glyphs to name: an image or a folder of them, of any size, or a file.
        load: A folder that this command wrote. Its networks are used, not trained again.
        out: The folder for the networks and the report; by default crossbar-ocr, or none
            with --load.
        engine: The circuit simulator.
    """
    spec = hardware.resolve()
    simulator = limits.engine(engine)
    if load and (examples or size or typefaces):
        raise InputError("--load brings its own examples")
    names = _names(networks) if networks else []
    inputs = Inputs(layout)
    recognisers: Sequence[str] | Mapping[str, Network] = names or NETWORKS
    if load:
        recognisers, training, held_out = load_recognisers(load, names)
    elif examples:
        if typefaces:
            raise InputError("--typefaces is for the built-in alphabet, not for your own examples")
        training = inputs.noted(_own_examples(examples, size, layout))
        held_out = None
    elif size:
        raise InputError("--size is for your own examples; the built-in glyphs are 7x9")
    else:
        training, held_out = _built_in_examples(typefaces)

    folder = out or (None if load else _DEFAULT_FOLDER)
    report = folder and folder / "report.html"
    files = [INDEX, *(f"{name}.npz" for name in recognisers)]
    loaded = [load / name for name in files] if load else []
    planned = {}
    # The folder that the networks came from gets only a new report.
    if folder and not (load and folder.resolve() == load.resolve()):
        own = examples or load
        source = os.path.relpath(own) if own else ""
        planned = {name: Output(folder / name, None, "ocr", source, not out) for name in files}
    writer = checked_writer(
        *planned.values(),
        report=report,
        inputs=[examples, unseen, read, *loaded, *hardware.files(spec)],
        overwrite=overwrite,
    )

    def glyphs(path: Path) -> Patterns:
        if is_images(path):
            return inputs.noted(read_glyphs(path, training))
        return inputs.like(path, training)

    with options.progress_bar("networks") as progress:
        result = ocr(
            training,
            glyphs(unseen) if unseen else held_out,
            spec,
            networks=recognisers,
            settings=options.assignments(param, "--param", "backprop.rate=0.1"),
            vary=options.varied(vary),
            augment=augment,
            studies=studies,
            read=glyphs(read) if read else None,
            engine=simulator,
            seed=seed,
            progress=progress,
        )
    if not folder:
        present(result, inputs, json)
        return
    if planned:
        saved = recogniser_files(result)
        writer.write(*(planned[name]._replace(contents=each) for name, each in saved.items()))
    closing = f"In {folder}: report.html, and the networks for --load or 'crossbar compare'"
    present(result, inputs, json, closing, report, writer)


def _names(text: str) -> list[str]:
    """The names between commas, in lower case."""
    return text.lower().replace(" ", "").split(",")


def _built_in_examples(typefaces: str | None) -> tuple[Patterns, Patterns | None]:
    """The alphabet in the typefaces to train on, and in the last of the others, if any is left."""
    trained = _names(typefaces) if typefaces else [name for name in TYPEFACES if name != HELD_OUT]
    others = [name for name in TYPEFACES if name not in trained]
    training = alphabet(trained)
    held_out = alphabet(others[-1]) if others else None
    return training, held_out


def _own_examples(path: Path, size: str | None, layout: TableLayout) -> Patterns:
    """The user's glyphs. `size` scales images, and gives the rows of a table their shape."""
    if not size:
        return read_examples(path, _MAX_PIXELS, layout)
    picture = parse_shape(size, "size")
    if not is_images(path):
        return read_laid_out(path, replace(layout, shape=size))
    if min(picture) < 3 or max(picture) > 128:
        raise InputError(f"--size {size}: images are scaled to from 3 to 128 pixels each way")
    return fitted_images(path, picture)
