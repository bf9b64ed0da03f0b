"""Files into a room and out of it, over HTTP."""

from pathlib import PurePath
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from platforms.base import Upload
from relay.errors import UsageError
from relay.hub.core import files, notices
from relay.protocol.messages import MAX_FILE_BYTES
from relay.room import messages, uploads
from relay.store.database import Transaction
from relay.web.calls import RELAY, Fields, Id, Key, answer, read, room_of

routes = web.RouteTableDef()

# No type here can run a script. Anything else is downloaded.
_IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}


class _Uploading(Fields):
    key: Key
    name: str = Field(max_length=1000)


class _OneFile(Fields):
    message: Id
    number: Id


@routes.put("/api/rooms/{room}/files/{key}")
async def upload(request: web.Request) -> web.Response:
    wanted, data = await read(request, _Uploading), bytearray()
    while max(request.content_length or 0, len(data)) <= MAX_FILE_BYTES:
        if not (chunk := await request.content.readany()):
            await request.app[RELAY].store.run(
                uploads.receive, room_of(request), wanted.key, Upload(wanted.name, bytes(data))
            )
            return answer({})
        data += chunk
    return answer({"error": notices.file_too_big(wanted.name, MAX_FILE_BYTES)}, 413)


@routes.get("/api/rooms/{room}/messages/{message}/files/{number}")
async def download(request: web.Request) -> web.Response:
    wanted, channel = await read(request, _OneFile), room_of(request)

    def find(tx: Transaction) -> Upload:
        if not (found := messages.require(tx, channel, wanted.message).files[wanted.number :]):
            raise UsageError("That message has no such file.")
        return files.read(tx, found[0][0])

    file = await request.app[RELAY].store.run(find)
    image = _IMAGES.get(PurePath(file.name).suffix.lower())
    kind = image or ("application/octet-stream" if b"\0" in file.data else "text/plain; charset=utf-8")
    how = "attachment" if kind.startswith("application") else "inline"
    headers = {"Content-Type": kind, "Content-Disposition": f"{how}; filename*=UTF-8''{quote(file.name)}"}
    return web.Response(body=file.data, headers=headers)
