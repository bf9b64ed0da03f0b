"""One log on standard error, for the relay and its libraries alike, with secrets masked."""

import logging
import os
import sys

import structlog

from relay.common.redact import redact

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}


class _Formatter(structlog.stdlib.ProcessorFormatter):
    for_the_journal = False

    def format(self, record: logging.LogRecord) -> str:
        text = redact(super().format(record))
        priority = f"<{_PRIORITIES.get(record.levelno, 3)}>" * self.for_the_journal
        return "\n".join(priority + line for line in text.splitlines())


def _goes_to_the_journal() -> bool:
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def _is_not_a_strangers_garbage(record: logging.LogRecord) -> bool:
    """Its sender gets a 400, and the traceback would quote a header."""
    return not (record.exc_info and type(record.exc_info[1]).__module__ == "aiohttp.http_exceptions")


def configure() -> None:
    shared: list[structlog.typing.Processor] = [structlog.contextvars.merge_contextvars]
    _Formatter.for_the_journal = _goes_to_the_journal()
    if not _Formatter.for_the_journal:  # which has its own time and priority
        shared += [structlog.stdlib.add_log_level, structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False)]
    structlog.configure(
        [*shared, _Formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    # The default traceback prints local variables, which hold messages and tokens.
    renderer = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("relay", "platforms", "runtimes"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("aiohttp.server").addFilter(_is_not_a_strangers_garbage)
