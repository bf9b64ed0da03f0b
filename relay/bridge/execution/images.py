"""Making an image safe for a model. One that its provider rejects stays in the history, and fails every later turn."""

import io

from runtimes.base import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MOST_PIXELS = 60_000_000
_LONGEST_EDGE = 1568  # the smallest of the providers' limits
_MOST_BYTES = 1_500_000  # ten of them, as base64, must fit in one request


def for_a_model(data: bytes) -> Image | None:
    """None unless its bytes are a whole image. It is always encoded afresh."""
    from PIL import Image as Pillow  # slow to import, and rarely needed
    from PIL import ImageOps

    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                return None
            is_photo, picture = opened.format == "JPEG", ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        return None
    picture.thumbnail((_LONGEST_EDGE, _LONGEST_EDGE))
    if not is_photo:
        picture.save(encoded := io.BytesIO(), "PNG")
        if encoded.tell() <= _MOST_BYTES:
            return Image("image/png", encoded.getvalue())
    on_white = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture)
    on_white.convert("RGB").save(encoded := io.BytesIO(), "JPEG", quality=80)
    return Image("image/jpeg", encoded.getvalue())
