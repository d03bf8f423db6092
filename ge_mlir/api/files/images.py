"""Image files as a model's input: the raw bytes that its AIPP takes, or normalised numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ge_mlir.core.errors import GeError, quote_names
from ge_mlir.core.options.aipp import ImageFormat
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.support.shapes import ShapedType

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_STEP_NAMES = ("resize", "mean", "scale", "channel_order")
_MAX_SIDE = 1 << 14
_VIDEO_BLACK = 16
"""The luma of black in video's narrow range. JPEG's full range starts at 0."""


@dataclass(frozen=True)
class ImageSteps:
    """How an image becomes an input. Each number is `(pixel - mean) * scale`, as in AIPP."""

    resize: tuple[int, ...] = ()
    """The shorter side, or height and width. The model's size is then cut from the middle.
    Without it, the image is stretched to the model's size."""
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    """If there is no mean either, floats run from 0 to 1."""
    is_bgr: bool = False

    @staticmethod
    def parse(
        resize: object = None,
        mean: object = None,
        scale: object = None,
        channel_order: object = None,
    ) -> "ImageSteps":
        """From numbers, or from text such as `256x320` and `1/255`."""
        sizes = _numbers("resize", resize)
        if len(sizes) > 2 or not all(size % 1 == 0 and 0 < size <= _MAX_SIDE for size in sizes):
            raise GeError(f"resize {resize!r} is not a size", "write it as 256, or as 480x640")
        if (order := str(channel_order or "rgb").lower()) not in ("rgb", "bgr"):
            raise GeError(f"the channel order {channel_order!r} is neither rgb nor bgr")
        whole = tuple(map(int, sizes))
        return ImageSteps(whole, _numbers("mean", mean), _numbers("scale", scale), order == "bgr")

    @staticmethod
    def of(images: Mapping[str, object] | None) -> "ImageSteps":
        """From the keyword `images` of the Python interface."""
        steps = {} if images is None else images
        if not isinstance(steps, Mapping) or not set(steps) <= set(_STEP_NAMES):
            hint = f"give a dict with any of {quote_names(_STEP_NAMES)}"
            raise GeError(f"images={images!r} is not understood", hint)
        return ImageSteps.parse(**steps)

    @property
    def normalises(self) -> bool:
        return bool(self.mean or self.scale)


def _numbers(name: str, given: Any) -> tuple[float, ...]:
    def number(text: str) -> float:
        top, _, bottom = text.partition("/")
        return float(Fraction(top.strip()) / Fraction(bottom.strip() or 1))

    if given is None:
        return ()
    entries = given.replace("x", ",").split(",") if isinstance(given, str) else np.ravel(given)
    try:
        return tuple(number(str(entry)) for entry in entries)
    except (ValueError, ArithmeticError):
        raise GeError(f"{name} {given!r} is not numbers with commas between them") from None


def read_image(path: Path, type: ShapedType, steps: ImageSteps, aipp: ops.Aipp | None) -> Array:
    """One image for an input of `type`, without the batch axis."""
    if aipp is not None:
        return _for_aipp(path, type, steps, aipp)
    shape = type.shape[-3:]
    if type.rank not in (3, 4) or not (shape[0] in _MODES or shape[2] in _MODES):
        message = f"an image does not fit an input of {type.describe()}"
        raise GeError(message, "give NumPy or raw files, or fix the shape with input_shape")
    is_planar = shape[0] == 3 or (shape[0] in _MODES and shape[2] != 3)
    channels, size = (shape[0], shape[1:]) if is_planar else (shape[2], shape[:2])
    assert isinstance(channels, int)
    pixels = _pixels(_fitted(_opened(path, _MODES[channels]), size, steps), steps)
    if steps.normalises or type.dtype.is_float:
        pixels = _normalised(pixels, steps)
    return pixels.transpose(2, 0, 1) if is_planar else pixels


def _opened(path: Path, mode: str) -> "Image":
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert(mode)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise GeError(f"cannot read the image '{path}': {error}") from None


def _fitted(image: "Image", wanted: Sequence[Dim], steps: ImageSteps) -> "Image":
    """A size that the model leaves open is the image's own, after `steps.resize`."""
    from PIL.Image import Resampling

    def with_fixed_sizes(size: Sequence[int]) -> list[int]:
        return [dim if isinstance(dim, int) else own for dim, own in zip(wanted, size)]

    own = (image.height, image.width)
    if len(steps.resize) == 1:
        height, width = (round(side * steps.resize[0] / min(own)) for side in own)
    else:
        height, width = steps.resize or with_fixed_sizes(own)
    crop_height, crop_width = with_fixed_sizes((height, width))
    if crop_height > height or crop_width > width:
        message = f"resized, it is {height}x{width}; the model takes {crop_height}x{crop_width}"
        raise GeError(message, "resize to more, or leave that out")
    top, left = (height - crop_height) // 2, (width - crop_width) // 2
    resized = image.resize((width, height), Resampling.BILINEAR)
    return resized.crop((left, top, left + crop_width, top + crop_height))


def _pixels(image: "Image", steps: ImageSteps) -> Array:
    """As [height, width, channels]."""
    pixels = np.atleast_3d(np.asarray(image))
    channels = pixels.shape[2]
    return pixels[..., [2, 1, 0, 3][:channels]] if steps.is_bgr and channels >= 3 else pixels


def _normalised(pixels: Array, steps: ImageSteps) -> Array:
    for name, numbers in (("mean", steps.mean), ("scale", steps.scale)):
        if len(numbers) not in (0, 1, pixels.shape[2]):
            raise GeError(f"{name} has {len(numbers)} numbers, for {pixels.shape[2]} channels")
    scale = steps.scale or (1 if steps.mean else 1 / 255)
    return np.asarray(
        (pixels - np.array(steps.mean or 0, np.float32)) * np.array(scale, np.float32)
    )


def _for_aipp(path: Path, type: ShapedType, steps: ImageSteps, aipp: ops.Aipp) -> Array:
    if steps.normalises:
        raise GeError("the model's AIPP normalises the images", "leave out the mean and the scale")
    format, (rows, width) = ImageFormat[aipp.input_format], type.shape[1:3]
    if format is ImageFormat.YUV420SP_U8:
        return _as_yuv420sp(_fitted(_opened(path, "YCbCr"), (rows * 2 // 3, width), steps), aipp)
    image = _opened(path, _MODES[format.channels])
    pixels = _pixels(_fitted(image, (rows, width), steps), steps)
    return np.roll(pixels, 1, axis=2) if aipp.ax_swap else pixels


def _as_yuv420sp(image: "Image", aipp: ops.Aipp) -> Array:
    """In the range, and with U and V in the order, that the AIPP is set up for."""
    height, width = image.height // 2 * 2, image.width // 2 * 2
    pixels = np.asarray(image, np.float64)[:height, :width]
    luma = pixels[..., 0]
    chroma = pixels[..., 1:].reshape(height // 2, 2, width // 2, 2, 2).mean((1, 3))
    if aipp.input_bias[0] == _VIDEO_BLACK:
        luma = _VIDEO_BLACK + luma * 219 / 255
        chroma = 128 + (chroma - 128) * 224 / 255
    if aipp.rbuv_swap:
        chroma = chroma[..., ::-1]
    planes = np.concatenate([luma, chroma.reshape(height // 2, width)])
    return np.asarray(planes.round().astype(np.uint8)[..., None])
