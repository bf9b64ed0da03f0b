"""Writes a recording to standard output: `record.py FORMAT SECONDS [WORDS]`. It has silence, or else the words."""

import io
import subprocess
import sys

import av

FORMATS = {"ogg": ("ogg", "libopus"), "webm": ("webm", "libopus"), "m4a": ("ipod", "aac"), "wav": ("wav", "pcm_s16le")}


def frames(silent_seconds, words):
    for _ in range(silent_seconds):
        frame = av.AudioFrame(format="s16", layout="mono", samples=22_050)
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        frame.sample_rate = 22_050
        yield frame
    if words:
        spoken = subprocess.run(
            ["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", words], check=True, capture_output=True
        )
        yield from av.open(io.BytesIO(spoken.stdout)).decode(audio=0)


def main(name, silent_seconds, words=""):
    container, codec = FORMATS[name]
    with av.open(recording := io.BytesIO(), "w", format=container) as file:
        stream = file.add_stream(codec, rate=48_000, layout="mono")
        for frame in frames(int(silent_seconds), words):
            frame.pts = None
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    sys.stdout.buffer.write(recording.getvalue())


main(*sys.argv[1:])
