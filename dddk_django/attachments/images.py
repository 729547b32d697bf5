"""Decodes an image and encodes its pixels again: upright, in sRGB and without metadata."""

from contextlib import suppress
from io import BytesIO
from math import ceil, sqrt

from django.utils.translation import gettext as _
from PIL import ExifTags, Image, ImageCms
lazy from pillow_heif import open_heif

from dddk_django.attachments.content import JPEG_TYPE, CleanContent
from dddk_django.errors import Refused

MAX_PIXELS, MAX_EDGE = 52_000_000, 65_500
MAX_JPEG_PIXELS_PER_BYTE = 100
"""A baseline JPEG is decoded at a fraction of its size, so it may exceed `MAX_PIXELS`."""
STORED_PIXELS = 4032 * 3024
STRIP_PIXELS = 1_000_000
PREVIEW_EDGE = 1568  # Models scale a larger image down to about this size.

_TRANSPOSITIONS = frozendict(
    {
        2: Image.Transpose.FLIP_LEFT_RIGHT,
        3: Image.Transpose.ROTATE_180,
        4: Image.Transpose.FLIP_TOP_BOTTOM,
        5: Image.Transpose.TRANSPOSE,
        6: Image.Transpose.ROTATE_270,
        7: Image.Transpose.TRANSVERSE,
        8: Image.Transpose.ROTATE_90,
    }
)


def clean_image(data: bytes, content_type: str) -> CleanContent:
    """Raise `Refused` for too many pixels, or any exception of the decoder for damaged `data`."""
    try:
        is_heic = content_type == "image/heic"
        image, orientation = (
            (_decode_heic(data), 1) if is_heic else _decode_image(data, content_type)
        )
    except Image.DecompressionBombError:
        raise Refused(_("This image has too many pixels. Please send a smaller copy.")) from None
    size = _get_stored_size(image.size)
    image = _convert_to_srgb(image) if size == image.size else _downscale_to_srgb(image, size)
    if orientation in _TRANSPOSITIONS:
        image = image.transpose(_TRANSPOSITIONS[orientation])
    image.info = {}  # An encoder would write these values to the new file.
    if content_type == "image/webp":
        image_format = "webp"
    elif content_type in ("image/png", "image/gif") or image.mode == "RGBA":
        image_format = "png"
    else:
        image_format = "jpeg"
    encoded = _encode_image(image, image_format, quality=90)
    return CleanContent(encoded, f"image/{image_format}", _build_preview(image), *image.size)


def _decode_image(data: bytes, content_type: str) -> tuple[Image.Image, int]:
    """Return the first frame and its EXIF orientation."""
    image_format = content_type.removeprefix("image/").upper()
    image, max_pixels = Image.open(BytesIO(data), formats=[image_format]), MAX_PIXELS
    if content_type == JPEG_TYPE and not image.info.get("progressive"):
        max_pixels = max(MAX_PIXELS, len(data) * MAX_JPEG_PIXELS_PER_BYTE)
    _check_pixel_count(image.size, max_pixels)
    image.draft(None, _get_stored_size(image.size))
    image.load()
    with suppress(Exception):  # Damaged EXIF data does not affect the pixels.
        return image, int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image, 1


def _decode_heic(data: bytes) -> Image.Image:
    """libheif applies the file's rotation itself."""
    heif_file = open_heif(BytesIO(data))
    _check_pixel_count(heif_file.size, MAX_PIXELS)
    image: Image.Image = heif_file.to_pillow()
    return image


def _check_pixel_count(size: tuple[int, int], max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels or max(size) > MAX_EDGE:
        raise Image.DecompressionBombError(f"The image has {size[0]} x {size[1]} pixels.")


def _get_stored_size(size: tuple[int, int]) -> tuple[int, int]:
    """Limit the area and not an edge, so that a long screenshot stays legible."""
    scale = min(1, sqrt(STORED_PIXELS / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _get_stored_mode(image: Image.Image) -> str:
    return "RGBA" if image.has_transparency_data else "RGB"


def _downscale_to_srgb(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Work in horizontal strips, because each conversion and `resize` copies its whole input."""
    output, scale = Image.new(_get_stored_mode(image), size), image.height / size[1]
    row_count, margin = max(1, STRIP_PIXELS // size[0]), ceil(2 * scale) + 1  # The filter's radius.
    for row in range(0, size[1], row_count):
        height = min(row_count, size[1] - row)
        top, bottom = row * scale, min(image.height, (row + height) * scale)
        start, stop = max(0, int(top) - margin), min(image.height, ceil(bottom) + margin)
        strip = _convert_to_srgb(image.crop((0, start, image.width, stop)))
        box = 0, top - start, image.width, bottom - start
        output.paste(strip.resize((size[0], height), box=box), (0, row))
    return output


def _convert_to_srgb(image: Image.Image) -> Image.Image:
    profile, mode = image.info.get("icc_profile"), _get_stored_mode(image)
    if image.mode.startswith("I"):  # `convert` would clip 16-bit values instead of scaling them.
        image = image.point(lambda value: value / 257).convert("L")
    if image.mode not in (mode, "CMYK"):
        image = image.convert(mode)
    if profile:
        with suppress(ImageCms.PyCMSError):  # The profile is damaged, or is for another mode.
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(image, BytesIO(profile), srgb, outputMode=mode)
            image = converted or image
    return image if image.mode == mode else image.convert(mode)


def _build_preview(image: Image.Image) -> bytes:
    scale = min(1, PREVIEW_EDGE / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    preview = image.resize(size, reducing_gap=1.25)
    if preview.mode == "RGBA":
        preview = Image.alpha_composite(Image.new("RGBA", size, "white"), preview).convert("RGB")
    return _encode_image(preview, "jpeg", quality=80)


def _encode_image(image: Image.Image, image_format: str, *, quality: int) -> bytes:
    image.save(output := BytesIO(), image_format, quality=quality, compress_level=3, method=1)
    return output.getvalue()
