"""Sample files, and a client for the upload view."""

import struct
import zlib
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

from PIL import ExifTags, Image
from pypdf import PdfWriter

from dddk_django.widget.ticket import Ticket

LOCATION = b"SECRET-LOCATION"
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><exif:GPSLatitude>%b</exif:GPSLatitude></x:xmpmeta>'
XMP %= LOCATION
HEIC_PATH = Path(__file__).with_name("rotated.heic")
"""The image of `build_image`, with orientation 6, GPS data and XMP."""


def build_exif(orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = LOCATION.decode()
    return exif


def encode_image(image, image_format, **options):
    image.save(output := BytesIO(), image_format, **options)
    return output.getvalue()


def build_image(image_format="JPEG", size=(128, 64), **options):
    """Return an image that is red on the left and blue on the right."""
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    return encode_image(image, image_format, **options)


def build_png_header(width, height):
    png, header = (
        build_image("PNG"),
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
    )
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def build_pdf(page_count=1, password=None):
    writer = PdfWriter()
    for _index in range(page_count):
        writer.add_blank_page(100, 100)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(output := BytesIO())
    return output.getvalue()


def post_file(client, data, name="photo.jpg", *, agent="support", host="testserver", **headers):
    ticket = Ticket(agent, agent, "en", "UTC").to_signed_string()
    headers = {"Origin": f"http://{host}", "Host": host, "X-File-Name": quote(name)} | headers
    url = f"/dddk/files/?ticket={ticket}"
    return client.post(url, data, "application/octet-stream", headers=headers)
