"""Pictures as patterns: one image, or a folder of them."""

from io import BytesIO
from pathlib import Path

import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import damaged
from crossbar.files.disk import MAX_VALUES, PathLike, read_bytes
from crossbar.files.folders import labelled_files
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

IMAGES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
)
MAX_PIXELS = 2**26
_FORMATS = ("PNG", "JPEG", "BMP", "DIB", "GIF", "TIFF", "WEBP", "PPM")
_OTHER_IMAGES = (".heic", ".heif", ".avif", ".svg", ".psd", ".jxl", ".jp2", ".tga", ".pcx", ".xbm")
_PHOTOMETRIC, _BITS_PER_SAMPLE = 262, 258
"""TIFF tags. A photometric interpretation of 0 says that white is zero."""


def is_images(path: PathLike) -> bool:
    """Whether `path` is an image, or a folder with any in it."""
    return bool(image_files(Path(path))) if Path(path).is_dir() else _is_image(Path(path))


def _is_image(file: Path) -> bool:
    if file.suffix.lower() in _OTHER_IMAGES:
        raise InputError(f"{file}: this kind of image is not read; save it as PNG")
    return file.suffix.lower() in IMAGES


def image_files(path: Path) -> list[tuple[Path, str]]:
    """Each image at `path` with its label: the name of its subfolder, or else its own."""
    return labelled_files(path, _is_image) if path.is_dir() else [(path, path.stem)]


def read_images(path: Path) -> Patterns:
    """Grey levels from 0 (black) to 255 (white), one image a row, in the order of their names."""
    files = image_files(path)
    first = read_image(files[0][0])
    if first.size * len(files) > MAX_VALUES:
        raise InputError(f"{path}: over {MAX_VALUES} pixels in all; scale the images down")
    values = np.empty((len(files), first.size))
    for row, (file, _) in zip(values, files, strict=True):
        if (image := read_image(file)).shape != first.shape:
            raise InputError(
                "{}: {} by {} pixels, but {} has {} by {}; make them all the same size".format(
                    file, *image.shape[::-1], files[0][0].name, *first.shape[::-1]
                )
            )
        row[:] = image.ravel()
    labels, (height, width) = tuple(label for _, label in files), first.shape
    return Patterns(values, labels, (height, width), str(path), grey=True, reading="grey images")


def read_image(path: Path) -> Floats:
    """Grey levels (height, width), the right way up, on white where it is transparent."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    too_large = InputError(f"{path}: over {MAX_PIXELS} pixels; scale it down")
    data = read_bytes(path)
    with damaged(path, "picture"):
        try:
            image = Image.open(BytesIO(data), formats=_FORMATS)
        except Image.DecompressionBombError:
            raise too_large from None
        except UnidentifiedImageError:
            raise InputError(f"{path}: not a picture, or a damaged one") from None
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise InputError(f"{path}: it holds several pictures; save each as a file")
        tags = dict(getattr(image, "tag_v2", {}))
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("I", "F") and image.format != "PPM":
            raise InputError(f"{path}: 32-bit pixels have no fixed range; save it as .npy")
        if upright.mode.startswith("I"):
            # Pillow's own conversion would clip these, and applies neither of the tags.
            levels = np.asarray(upright, dtype=float)
            grey = 255 * levels / (2 ** tags.get(_BITS_PER_SAMPLE, (16,))[0] - 1)
            grey = 255 - grey if tags.get(_PHOTOMETRIC) == 0 else grey
            return np.where(levels == image.info.get("transparency"), 255.0, grey)
        white = Image.new("RGBA", upright.size, "white")
        return np.asarray(Image.alpha_composite(white, upright.convert("RGBA")).convert("L"), float)
