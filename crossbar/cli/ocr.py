"""`crossbar ocr`."""

from dataclasses import replace
from pathlib import Path

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    EngineName,
    EngineOptions,
    Json,
    OptionalOut,
    RealisticOptions,
    Repeated,
    Seed,
)
from crossbar.errors import InputError
from crossbar.files.alphabet import HELD_OUT, TYPEFACES, alphabet
from crossbar.files.images import is_images
from crossbar.files.layout import parse_shape
from crossbar.files.patterns import BY_THE_RULES, read_laid_out
from crossbar.files.recognisers import INDEX, load_recognisers, save_recognisers
from crossbar.files.scans import fitted_images, read_examples, read_glyphs
from crossbar.learning.catalogue import CLASSIFIERS
from crossbar.networks.patterns import Patterns
from crossbar.studies.ocr import NETWORKS, ocr

_MOST_PIXELS = 32 * 32
_FOLDER = Path("crossbar-ocr")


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
    spec, simulator = hardware.resolve(), limits.engine(engine)
    folder = out or (None if load else _FOLDER)
    if folder:
        for name in ("report.html", INDEX, *(f"{each}.npz" for each in CLASSIFIERS)):
            options.check_output(folder / name, examples, unseen, read, *hardware.files(spec))
    if load and (examples or size or typefaces):
        raise InputError("--load brings its own examples")
    names = networks.lower().replace(" ", "").split(",") if networks else []
    saved = load_recognisers(load, names) if load else None
    inputs = Inputs(layout)
    training, held_out = saved[1:] if saved else _examples(examples, typefaces, size, inputs)

    def glyphs(path: Path) -> Patterns:
        if is_images(path):
            return inputs.noted(read_glyphs(path, training))
        return inputs.like(path, training)

    with options.progress_bar("networks") as progress:
        result = ocr(
            training,
            glyphs(unseen) if unseen else held_out,
            spec,
            networks=saved.networks if saved else names or NETWORKS,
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
        options.present(result, inputs, json)
        return
    save_recognisers(result, folder)
    closing = f"In {folder}: report.html, and the networks for --load or 'crossbar compare'"
    options.present(result, inputs, json, closing, folder / "report.html")


def _examples(
    path: Path | None, typefaces: str | None, size: str | None, inputs: Inputs
) -> tuple[Patterns, Patterns | None]:
    if not path:
        if size:
            raise InputError("--size is for your own examples; the built-in glyphs are 7x9")
        trained = [name for name in TYPEFACES if name != HELD_OUT]
        trained = typefaces.lower().replace(" ", "").split(",") if typefaces else trained
        spare = [name for name in reversed(TYPEFACES) if name not in trained]
        return alphabet(trained), alphabet(spare[0]) if spare else None
    if typefaces:
        raise InputError("--typefaces is for the built-in alphabet, not for your own examples")
    if not size:
        return inputs.noted(read_examples(path, _MOST_PIXELS, inputs.layout)), None
    picture = parse_shape(size, "--size")
    if not is_images(path):
        return inputs.noted(read_laid_out(path, replace(inputs.layout, shape=size))), None
    if min(picture) < 3 or max(picture) > 128:
        raise InputError(f"--size {size}: images are scaled to from 3 to 128 pixels each way")
    return inputs.noted(fitted_images(path, picture)), None
