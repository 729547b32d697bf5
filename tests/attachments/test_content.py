"""What is accepted, and what is stored of it."""

import random
from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo
from pypdf import PdfReader, PdfWriter
from pypdf.generic import StreamObject

from dddk_django.attachments import images
from dddk_django.attachments.validation import clean_content, clean_file_name
from dddk_django.errors import Refused
from tests.attachments.samples import (
    HEIC_PATH,
    LOCATION,
    XMP,
    build_exif,
    build_image,
    build_pdf,
    build_png_header,
    encode_image,
)


def build_located_image(image_format):
    if image_format == "HEIC":
        return HEIC_PATH.read_bytes()
    (text := PngInfo()).add_itxt("XML:com.adobe.xmp", XMP.decode())
    options = {"exif": build_exif(6), "xmp": XMP, "comment": LOCATION, "pnginfo": text}
    return build_image(image_format, **options) + (LOCATION if image_format == "JPEG" else b"")


@pytest.mark.parametrize(
    ("image_format", "expected_type"),
    [("JPEG", "jpeg"), ("PNG", "png"), ("WEBP", "webp"), ("AVIF", "jpeg"), ("HEIC", "jpeg")],
)
def test_photo_is_stored_upright_without_its_location(image_format, expected_type):
    data = build_located_image(image_format)
    assert LOCATION in data
    content = clean_content(data)
    assert (content.content_type, content.width) == (f"image/{expected_type}", 64)
    for stored in (content.data, content.preview):
        image = Image.open(BytesIO(stored))
        assert (LOCATION in stored, dict(image.getexif()), image.size) == (False, {}, (64, 128))
        assert image.getpixel((32, 10)) == pytest.approx((255, 0, 0), abs=12)


def test_large_photo_is_downscaled():
    content = clean_content(build_image(size=(8064, 6048)))
    assert (content.width, content.height) == (4032, 3024)
    assert Image.open(BytesIO(content.preview)).size == (1568, 1176)


@pytest.mark.parametrize(("mode", "size"), [("RGBA", (97, 131)), ("P", (301, 40)), ("L", (2, 999))])
def test_downscaling_in_strips_equals_one_resize(monkeypatch, mode, size):
    monkeypatch.setattr(images, "STORED_PIXELS", 1_000)
    monkeypatch.setattr(images, "STRIP_PIXELS", 100)
    image = Image.frombytes("RGB", size, random.Random(16).randbytes(size[0] * size[1] * 3))
    image = image.convert(mode)
    stored = Image.open(BytesIO(clean_content(encode_image(image, "PNG")).data))
    expected = image.convert(stored.mode).resize(stored.size)
    assert stored.width < size[0]
    assert list(stored.tobytes()) == pytest.approx(list(expected.tobytes()), abs=1)


def build_swapped_profile():
    """Return an ICC profile whose red primary is sRGB's blue, and the reverse."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")


@pytest.mark.parametrize(
    ("mode", "color", "image_format", "options", "expected"),
    [
        ("RGB", "red", "JPEG", {"icc_profile": build_swapped_profile()}, (0, 0, 255)),
        ("RGB", "red", "JPEG", {"icc_profile": b"damaged"}, (255, 0, 0)),
        ("RGB", "red", "JPEG", {"exif": b"Exif\0\0damaged"}, (255, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("L", 128, "JPEG", {"progressive": True}, (128, 128, 128)),
        ("I;16", 2**15, "PNG", {}, (128, 128, 128)),
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("P", "red", "GIF", {"comment": LOCATION}, (255, 0, 0)),
    ],
)
def test_colors_are_kept(mode, color, image_format, options, expected):
    content = clean_content(encode_image(Image.new(mode, (9, 9), color), image_format, **options))
    assert Image.open(BytesIO(content.preview)).getpixel((4, 4)) == pytest.approx(expected, abs=6)
    assert LOCATION not in content.data


REFUSED_FILES = {
    "empty": (b"", "empty"),
    "html": (b"<html><script>alert(1)</script>%PDF-1.4", "type of file"),
    "svg": (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "type of file"),
    "tiff": (build_image("TIFF"), "type of file"),
    "signature": (b"\xff\xd8\xff<html>", "damaged"),
    "truncated-jpeg": (build_image()[:-100], "damaged"),
    "truncated-heic": (HEIC_PATH.read_bytes()[:-200], "damaged"),
    "bomb": (build_png_header(9_000, 9_000), "too many pixels"),
    "huge": (build_png_header(20_000, 20_000), "too many pixels"),
    "line": (build_png_header(1_000_000, 1), "too many pixels"),
    "truncated-pdf": (build_pdf()[:-50], "damaged"),
    "blank-pdf": (build_pdf(0), "damaged"),
    "password": (build_pdf(password="secret"), "password"),
}


@pytest.mark.parametrize("name", REFUSED_FILES)
def test_refusal_names_the_cause(name):
    data, reason = REFUSED_FILES[name]
    with pytest.raises(Refused, match=reason):
        clean_content(data)


def test_types_setting_restricts_content(override_config):
    override_config(ATTACHMENTS={"TYPES": ["image/png", "application/pdf"]})
    with pytest.raises(Refused, match="Use: PNG, PDF"):
        clean_content(build_image())


def test_pdf_is_unchanged_unless_it_is_encrypted():
    assert clean_content(data := build_pdf(3)).data == data
    content = clean_content(build_pdf(2, password=""))
    assert (PdfReader(BytesIO(content.data)).is_encrypted, content.page_count) == (False, 2)


def test_pdf_loses_its_own_location_and_that_of_its_photos():
    writer = PdfWriter(clone_from=BytesIO(build_image("PDF")))
    photo = writer.pages[0].images[0].indirect_reference.get_object()
    StreamObject.set_data(photo, build_located_image("JPEG"))
    writer.xmp_metadata = XMP
    writer.write(output := BytesIO())
    assert output.getvalue().count(LOCATION) == 5
    data = clean_content(output.getvalue()).data
    assert LOCATION not in data
    image = PdfReader(BytesIO(data)).pages[0].images[0].image
    assert image.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "HEIC"])
def test_corrupted_photo_is_refused_or_cleaned(image_format):
    generator, original = random.Random(0), build_located_image(image_format)
    for _attempt in range(40):
        data = bytearray(original)
        data[generator.randrange(len(data))] = generator.randrange(256)
        with suppress(Refused):
            assert LOCATION not in clean_content(bytes(data)).data


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG_1.JPG", "IMG_1.JPG"),
        ("IMG_1.HEIC", "IMG_1.jpg"),
        ("photo", "photo.jpg"),
        ("jpg", "jpg.jpg"),
        ("", "file.jpg"),
        ("page.html", "page.html.jpg"),
        ("C:\\Users\\..\\a.jpeg", "a.jpeg"),
        ("破損した商品.jpg", "破損した商品.jpg"),
        ("cafe\u0301\r\n1.jpg", "café 1.jpg"),
        ("a\u202egpj.exe", "agpj.exe.jpg"),
    ],
)
def test_file_name(name, expected):
    assert clean_file_name(name, "image/jpeg") == expected


@given(st.text(st.characters(), max_size=300))
def test_any_file_name_becomes_one_short_segment(name):
    cleaned = clean_file_name(name, "application/pdf")
    assert cleaned.lower().endswith(".pdf")
    assert len(cleaned.encode()) <= 100
    assert not set(cleaned) & set('/\\\r\n\0"')
