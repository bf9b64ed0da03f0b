"""Say what transcribes voice notes, or how to turn that on."""

from relay.config.settings import Voice
from relay.doctor.check import Check, passed
from relay.speech import transcriber
from runtimes.extras import install_command


def check(settings: Voice) -> Check:
    if how := transcriber.describe(settings):
        return passed("voice notes", f"transcribed by {how}")
    return passed("voice notes", f"off. To turn them on, set `url` under [voice], or run: `{install_command('voice')}`")
