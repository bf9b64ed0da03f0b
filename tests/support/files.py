"""Makes pictures, and finds those that reached the model."""

import base64
import io
import json
import re

from PIL import ExifTags, Image


def picture(width, height):
    Image.new("RGB", (width, height), "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def images_in(request):
    """Return the size of each image in a request to the model."""
    found = re.findall(r"data:image/\w+;base64,([^\"]+)", json.dumps(request.body))
    return [Image.open(io.BytesIO(base64.b64decode(each))).size for each in found]


def sideways_photo(width, height):
    """Return a HEIC photo as a phone stores one that was taken upright. It shows as `height` by `width`."""
    import pillow_heif

    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo = pillow_heif.from_bytes("RGB", (width, height), Image.new("RGB", (width, height), "red").tobytes())
    photo.save(data := io.BytesIO(), exif=exif.tobytes())
    return data.getvalue()
