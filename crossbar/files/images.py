"""Pictures as patterns: one image, or a folder of them."""

from io import BytesIO
from pathlib import Path

import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import damaged
from crossbar.files.disk import MAX_VALUES, PathLike, naturally, read_bytes
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm")
MAX_PIXELS = 2**26
MAX_IMAGES = 200_000
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


def is_images(path: PathLike) -> bool:
    return Path(path).is_dir() or Path(path).suffix.lower() in IMAGES


def image_files(path: Path) -> list[tuple[Path, str]]:
    """Each image at `path` with its label: the name of its subfolder, or else its own."""
    if not path.is_dir():
        return [(path, path.stem)]
    found: list[tuple[Path, str]] = []
    for each in _listed(path):
        for file in _listed(each) if each.is_dir() else [each]:
            if file.is_dir():
                raise InputError(f"{file}: images go in the folder, or in one subfolder a class")
            if file.suffix.lower() in IMAGES:
                found.append((file, each.stem if file == each else each.name))
            elif file.suffix.lower() in (".heic", ".avif", ".svg", ".psd", ".jxl"):
                raise InputError(f"{file}: this kind of image is not read; save it as PNG")
        if len(found) > MAX_IMAGES:
            raise InputError(f"{path}: over {MAX_IMAGES} images; save them as one .npy array")
    if not found:
        raise InputError(f"{path}: this folder holds no images ({', '.join(IMAGES[:5])}, ...)")
    return found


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
    return Patterns(values, labels, (height, width), str(path), grey=True)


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
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("I", "F") and image.format != "PPM":
            raise InputError(f"{path}: 32-bit pixels have no fixed range; save it as .npy")
        if upright.mode.startswith("I"):
            return np.asarray(upright, dtype=float) / 257
        white = Image.new("RGBA", upright.size, "white")
        return np.asarray(Image.alpha_composite(white, upright.convert("RGBA")).convert("L"), float)


def _listed(folder: Path) -> list[Path]:
    try:
        shown = [each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return sorted(shown, key=lambda each: naturally(each.name))
