"""Makes an attached image safe to send to a model.

An image that the model's provider rejects stays in the session's history, and makes every later turn fail.
"""

import io

from runtimes.base import Image

MOST_IMAGES = 10
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MAX_PIXELS = 60_000_000
_LONGEST_EDGE = 1568  # This is the smallest of the providers' limits.
_MAX_BYTES = 1_500_000  # `MOST_IMAGES` of them, as base64, must fit in one request.


def for_a_model(data: bytes) -> Image | None:
    """Scale an image down and encode it afresh. Return None unless the bytes are a complete image."""
    # Pillow is slow to import, and rarely needed.
    from PIL import Image as Pillow
    from PIL import ImageOps

    formats: tuple[str, ...] = _FORMATS
    if data[4:8] == b"ftyp":  # Every HEIF file begins like this. Its decoder is large, so no other file loads it.
        from pillow_heif import register_heif_opener

        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
        formats = ("HEIF",)
    try:
        with Pillow.open(io.BytesIO(data), formats=formats) as opened:
            if opened.width * opened.height > _MAX_PIXELS:
                return None
            is_photo = opened.format in ("JPEG", "HEIF")
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Pillow.DecompressionBombError):
        return None
    picture.thumbnail((_LONGEST_EDGE, _LONGEST_EDGE))
    if not is_photo:
        png = io.BytesIO()
        picture.save(png, "PNG")
        if png.tell() <= _MAX_BYTES:
            return Image("image/png", png.getvalue())
    # JPEG has no transparency.
    on_white = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture)
    jpeg = io.BytesIO()
    on_white.convert("RGB").save(jpeg, "JPEG", quality=80)
    return Image("image/jpeg", jpeg.getvalue())
