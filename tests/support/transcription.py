"""A loopback service with OpenAI's `/audio/transcriptions`. A recording's bytes are the words that it hears."""

from aiohttp import web

from tests.support.chat import ChatServer, Hold


class Transcription(ChatServer):
    def __init__(self):
        super().__init__()
        self.app.router.add_post("/v1/audio/transcriptions", self._transcribe)

    @property
    def settings(self):
        return {"url": f"{self.url}/v1"}

    async def _transcribe(self, request):
        form = dict(await request.post())
        file = form.pop("file")
        recording = file.file.read()
        given = {"name": file.filename, "recording": recording, "key": request.headers.get("Authorization")}
        fault = self._note_call("transcribe", form | given)
        if isinstance(fault, Hold):
            await fault.wait()
        elif isinstance(fault, dict):
            return web.json_response(fault)
        elif fault:
            return web.json_response({"error": {"message": "refused"}}, status=fault)
        return web.json_response({"text": f" {recording.decode()}" if recording.isascii() else "a real recording"})
