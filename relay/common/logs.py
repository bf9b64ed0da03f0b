"""Sends the logs of the relay and its libraries to standard error, with secrets masked."""

import logging
import os
import sys

import structlog

from relay.common.redact import redact

_SYSLOG_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_SYSLOG_ERROR = 3


class _MaskingFormatter(structlog.stdlib.ProcessorFormatter):
    """Masks the secrets in a record. For systemd's journal, it also begins each line with the record's priority."""

    for_systemd = False

    def format(self, record: logging.LogRecord) -> str:
        text = redact(super().format(record))
        prefix = f"<{_SYSLOG_PRIORITIES.get(record.levelno, _SYSLOG_ERROR)}>" if self.for_systemd else ""
        return "\n".join(prefix + line for line in text.splitlines())


def _stderr_is_systemd_journal() -> bool:
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Drop aiohttp's record of a malformed request. Its sender gets a 400, and the traceback would quote a header."""
    return not (record.exc_info and type(record.exc_info[1]).__module__ == "aiohttp.http_exceptions")


def configure() -> None:
    """Set up logging for this process: from INFO up for the project's own packages, and from WARNING for others."""
    shared: list[structlog.typing.Processor] = [structlog.contextvars.merge_contextvars]
    for_systemd = _stderr_is_systemd_journal()
    if not for_systemd:  # The journal records the time and the priority itself.
        shared += [structlog.stdlib.add_log_level, structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False)]
    structlog.configure(
        [*shared, _MaskingFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    # The default traceback prints local variables, which hold messages and tokens.
    renderer = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    formatter = _MaskingFormatter(renderer, foreign_pre_chain=shared)
    formatter.for_systemd = for_systemd
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("relay", "platforms", "runtimes"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("aiohttp.server").addFilter(_is_worth_logging)
