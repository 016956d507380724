"""Images as grey levels from 0 (black) to 255 (white): one, or a folder of them."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crossbar.errors import InputError
from crossbar.io.arrays import damaged
from crossbar.io.disk import MAX_VALUES, PathLike, read_bytes
from crossbar.io.folders import labelled_files
from crossbar.numeric import Bools, Floats

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage

IMAGES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
)
MAX_PIXELS = 2**26
LEAST_CONTRAST = 20
"""A picture whose grey levels differ by less is all of one shade."""
_FORMATS = ("PNG", "JPEG", "BMP", "DIB", "GIF", "TIFF", "WEBP", "PPM")
_OTHER_IMAGES = (".heic", ".heif", ".avif", ".svg", ".psd", ".jxl", ".jp2", ".tga", ".pcx", ".xbm")
_TIFF_BITS_PER_SAMPLE = 258
_TIFF_PHOTOMETRIC = 262
_WHITE_IS_ZERO = 0
"""A value of the photometric tag."""


def is_ink(grey: Floats) -> Bools:
    """Which pixels of each row are nearer its darkest than its lightest, as any ink is."""
    darkest = grey.min(axis=-1, keepdims=True)
    lightest = grey.max(axis=-1, keepdims=True)
    return grey < np.where(lightest - darkest < LEAST_CONTRAST, 127.5, (darkest + lightest) / 2)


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


def read_images(path: Path) -> tuple[Floats, tuple[str, ...]]:
    """Grey levels, (images, height, width), in the order of their names; and their labels."""
    files = image_files(path)
    first_file, _ = files[0]
    height, width = read_image(first_file).shape
    if height * width * len(files) > MAX_VALUES:
        raise InputError(f"{path}: over {MAX_VALUES} pixels in all; scale the images down")
    values = np.empty((len(files), height, width))
    for layer, (file, _) in zip(values, files, strict=True):
        image = read_image(file)
        if image.shape != (height, width):
            raise InputError(
                f"{file}: {image.shape[1]} by {image.shape[0]} pixels, but {first_file.name} has "
                f"{width} by {height}; make them all the same size"
            )
        layer[:] = image
    values.flags.writeable = False
    return values, tuple(label for _, label in files)


def read_image(path: Path) -> Floats:
    """Grey levels (height, width), the right way up, on white where it is transparent."""
    from PIL import Image, ImageOps

    data = read_bytes(path)
    with damaged(path, "picture"):
        image = _open_image(data, path)
        tiff_tags = dict(getattr(image, "tag_v2", {}))
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("I", "F") and image.format != "PPM":
            raise InputError(f"{path}: 32-bit pixels have no fixed range; save it as .npy")
        if upright.mode.startswith("I"):
            levels = np.asarray(upright, dtype=float)
            return _from_16_bits(levels, tiff_tags, image.info.get("transparency"))
        white = Image.new("RGBA", upright.size, "white")
        on_white = Image.alpha_composite(white, upright.convert("RGBA"))
        return np.asarray(on_white.convert("L"), float)


def _open_image(data: bytes, path: Path) -> "PillowImage":
    """The one picture in the data. Its size is checked before its pixels are decoded."""
    from PIL import Image, UnidentifiedImageError

    too_large = InputError(f"{path}: over {MAX_PIXELS} pixels; scale it down")
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture, or a damaged one") from None
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    # MPO is a camera's JPEG, whose first frame is the photograph.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise InputError(f"{path}: it holds several pictures; save each as a file")
    return image


def _from_16_bits(levels: Floats, tiff_tags: dict[int, Any], transparent_level: Any) -> Floats:
    """Grey levels up to 255. Pillow's own conversion would clip them, and ignores both tags."""
    bits = tiff_tags.get(_TIFF_BITS_PER_SAMPLE, (16,))[0]
    grey = 255 * levels / (2**bits - 1)
    if tiff_tags.get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO:
        grey = 255 - grey
    return np.where(levels == transparent_level, 255.0, grey)
