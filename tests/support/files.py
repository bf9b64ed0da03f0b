"""Makes pictures, and finds those that reached the model."""

import base64
import io
import json
import re

from PIL import Image


def picture(width, height):
    Image.new("RGB", (width, height), "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def images_in(request):
    """Return the size of each image in a request to the model."""
    found = re.findall(r"data:image/\w+;base64,([^\"]+)", json.dumps(request.body))
    return [Image.open(io.BytesIO(base64.b64decode(each))).size for each in found]
