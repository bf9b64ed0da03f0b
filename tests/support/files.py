"""Pictures and repositories for the tests of files."""

import base64
import io
import json
import re
import subprocess

from PIL import Image


def picture(width, height):
    Image.new("RGB", (width, height), "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def git(rig, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *who, *arguments], cwd=rig.project, env=rig.env, text=True)


def images_in(request):
    found = re.findall(r"data:image/\w+;base64,([^\"]+)", json.dumps(request.body))
    return [Image.open(io.BytesIO(base64.b64decode(each))).size for each in found]
