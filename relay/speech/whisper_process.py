"""Runs faster-whisper as a program of its own, until its input ends.

The relay's memory therefore never holds the model, and a file that crashes a decoder cannot crash the relay.
Each request is a line with a number of bytes, and then those bytes. Each reply is a line of JSON.
"""

import io
import json
import os
import sys
from typing import Any, TextIO

from relay.speech.limits import DAMAGED, LONGEST_SECONDS, TOO_LONG, NotHeard

_SAMPLES_A_SECOND = 16_000
# Left to itself, FFmpeg also opens playlists, which can name any file or address.
_CONTAINERS = "ogg,matroska,webm,mov,mp4,m4a,mp3,wav,aac,flac,amr"


def _samples_of(recording: bytes) -> Any:
    """Decode a recording, and stop as soon as it is too long."""
    import av
    import numpy

    resampler = av.AudioResampler(format="flt", layout="mono", rate=_SAMPLES_A_SECOND)
    pieces, count = [], 0
    try:
        with av.open(io.BytesIO(recording), "r", container_options={"format_whitelist": _CONTAINERS}) as container:
            for frame in container.decode(audio=0):
                for resampled in resampler.resample(frame):
                    pieces.append(resampled.to_ndarray()[0])
                    count += resampled.samples
                if count > LONGEST_SECONDS * _SAMPLES_A_SECOND:
                    raise NotHeard(TOO_LONG)
        return numpy.concatenate(pieces)
    except (av.FFmpegError, IndexError, ValueError):
        raise NotHeard(DAMAGED) from None


def _load(name: str, replies: TextIO) -> Any:
    from faster_whisper import WhisperModel

    try:
        try:
            return WhisperModel(name, device="cpu", compute_type="int8", local_files_only=True)
        except FileNotFoundError:
            print(json.dumps({"is_downloading": True}), file=replies, flush=True)
            return WhisperModel(name, device="cpu", compute_type="int8")
    except Exception as error:  # Three libraries take part, and each has its own errors.
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        raise NotHeard(
            "the speech model could not be loaded. Whoever runs the relay should check its log, its network, "
            "and `model` under [voice]"
        ) from None


def main(name: str, language: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not be taken for a reply.
    model = None
    while size := sys.stdin.buffer.readline():
        try:
            samples = _samples_of(sys.stdin.buffer.read(int(size)))
            model = model or _load(name, replies)
            # Without the filter, the model makes up words for silence.
            segments, _ = model.transcribe(samples, language=language or None, vad_filter=True)
            reply = {"words": "".join(each.text for each in segments)}
        except NotHeard as problem:
            reply = {"problem": str(problem)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
