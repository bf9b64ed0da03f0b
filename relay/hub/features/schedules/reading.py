"""Reads when a schedule should run, as a person wrote it. Nothing is guessed: what could mean two things is refused."""

import itertools
import re
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from relay.common.text import duration, parse_duration
from relay.errors import UsageError
from relay.hub.core import notices
from relay.hub.features.schedules.rules import Cron, Every, Once, Rule, next_runs

SHORTEST_INTERVAL = 300
_LONGEST_WAIT = 5 * 366 * 86400
_MOST_CHARS = 200
_EXAMPLES = "Write it like `in 2h`, `tomorrow 9:00`, `weekdays 9am`, `every 30m` or `0 9 * * 1-5`."
_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")  # Cron counts from 0.
_GROUPS = {"day": range(7), "daily": range(7), "everyday": range(7), "weekday": range(1, 6), "weekend": (6, 0)}
_NICKNAMES = {"@hourly": "0 * * * *", "hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
_NICKNAMES |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}
_TIME = re.compile(r"(?<![\w:.-])(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?:(?P<half>[ap])\.?m\.?)?(?![\w:-])")
_ZONE_ABBREVIATION = re.compile(r"\b([a-z]{1,3}[sd]t|[ecmp]t|[cew]et|(utc|gmt) ?[+-][\d:]+)$")


def _refusal(reason: str) -> UsageError:
    return UsageError(f"Nothing was scheduled: {reason}")


@cache
def _zone_names() -> dict[str, str]:
    """Map each zone's name in small letters to its real one. A name such as EST would ignore summer time."""
    return {name.lower(): name for name in available_timezones() if "/" in name} | {"utc": "UTC", "gmt": "UTC"}


def known_zone(name: str) -> str:
    """Return the zone's real name, or "" if there is no such zone."""
    return _zone_names().get(name.lower(), "")


def machines_zone() -> str:
    import tzlocal

    try:
        return known_zone(tzlocal.get_localzone_name() or "") or "UTC"
    except (LookupError, ValueError):  # The machine's settings contradict each other.
        return "UTC"


def split_zone(written: str) -> tuple[str, str]:
    """Return the text without the time zone that it ends with, and that zone's name, which may be empty."""
    if len(written) > _MOST_CHARS:
        raise _refusal(f"that is too long for a time. {_EXAMPLES}")
    before, _, last = " ".join(written.split()).rpartition(" ")
    if before and (zone := known_zone(last)):
        return before, zone
    if re.fullmatch(r"[A-Za-z]{2,}/[A-Za-z_/-]+", last):
        raise _refusal(f"there is no time zone {notices.code(last)}. Write one like `Europe/Berlin`.")
    return f"{before} {last}".strip(), ""


def read(written: str, zone_name: str, written_at: float) -> Rule:
    """Return the rule for a text that has no zone in it. The same arguments always give the same rule."""
    zone = ZoneInfo(zone_name)
    text = " ".join(written.lower().split()).removesuffix(".")
    text = _NICKNAMES.get(text, text)
    if text.startswith(("*", *"0123456789")) and len(text.split()) >= 5 and "*" in text:
        return _cron(text, zone)
    if _ZONE_ABBREVIATION.search(text):
        raise _refusal("such a short name can stand for several time zones. Write one like `America/New_York`.")
    first, _, rest = text.partition(" ")
    if first == "in" and (seconds := _seconds(rest)) is not None:
        return Once(written_at + seconds)
    if first == "every" and (seconds := _seconds(rest)) is not None:
        return Every(seconds, written_at)
    return _by_the_calendar(text, zone, written_at)


def check(rule: Rule, now: float) -> None:
    """Raise unless the rule has a run to come, and leaves enough time between its runs."""
    if isinstance(rule, Every) and rule.seconds < SHORTEST_INTERVAL:
        raise _too_often()
    runs = next_runs(rule, now, 60 if isinstance(rule, Cron) else 1)
    if not runs:
        raise _refusal(f"that time has passed, or never comes. {_EXAMPLES}")
    if runs[0] - now > _LONGEST_WAIT:
        raise _refusal("that is more than five years from now.")
    if any(later - earlier < SHORTEST_INTERVAL for earlier, later in itertools.pairwise(runs)):
        raise _too_often()


def _too_often() -> UsageError:
    shortest = duration(SHORTEST_INTERVAL)
    return _refusal(f"runs must be at least {shortest} apart. Write `every {shortest}`, or something longer.")


def _seconds(text: str) -> float | None:
    text = re.sub(r"^(an? )?(?=hour$|minute$)", "1 ", text)
    try:
        return parse_duration(text.replace(" and ", " "))
    except ValueError:
        return None


def _cron(expression: str, zone: ZoneInfo) -> Cron:
    from cronsim import CronSim, CronSimError

    if len(expression.split()) != 5:
        raise _refusal("a cron expression has five fields, as in `0 9 * * 1-5`. Seconds and years cannot be given.")
    try:
        words = CronSim(expression, datetime.now(zone)).explain()
    except CronSimError as error:
        raise _refusal(f"that cron expression has a {str(error).lower()}. Write one like `0 9 * * 1-5`.") from None
    return Cron(expression, zone, words[0].lower() + words[1:])


def _by_the_calendar(text: str, zone: ZoneInfo, written_at: float) -> Rule:
    if "midnight" in text:
        raise _refusal("midnight could begin the day or end it. Write `00:00` or `23:59`, as in `tomorrow 00:00`.")
    text = text.replace("noon", "12:00") if re.search(r"\bnoon\b", text) else text
    times = list(_TIME.finditer(text))
    if re.search(r"\b(week|month|year)s?\b", text):
        raise _refusal("for weeks or months, write days, as in `every 14d`, or a cron expression, such as `0 9 1 * *`.")
    if not times:
        raise _refusal(f"that names no time of day. {_EXAMPLES}")
    if len(times) > 1:
        raise _refusal(
            "that has more than one time. Make a schedule for each, or write `0 9,17 * * *` for 9am and 5pm."
        )
    clock = _clock_time(times[0])
    words = [word for word in re.split(r"[\s,&]+", _TIME.sub(" ", text)) if word not in ("", "at", "on", "and")]
    shown = f"{clock:%H:%M}"
    if not words:
        raise _refusal(f"that could mean once or every day. Write `tomorrow {shown}` or `daily {shown}`.")
    today = datetime.fromtimestamp(written_at, zone).date()
    if len(words) == 1 and (day := _date(words[0], today)):
        return Once(_moment(day, clock, zone))
    is_repeated = words[0] in ("every", "each")
    names = words[1:] if is_repeated else words
    if len(names) == 2 and names[0] in ("next", "this"):
        raise _refusal(f"people mean different days by that. Write the date, as in `{today + timedelta(7)} {shown}`.")
    days = sorted({day for name in names for day in _days_in(name)})
    if not days:
        raise _refusal(f"that names no day. {_EXAMPLES}")
    if len(names) == len(days) == 1 and not (is_repeated or names[0] == f"{_DAYS[days[0]]}s"):
        once = today + timedelta((days[0] - today.isoweekday() - 1) % 7 + 1)
        raise _refusal(f"that could mean once or every week. Write `{once} {shown}` or `{_DAYS[days[0]]}s {shown}`.")
    return Cron(f"{clock.minute} {clock.hour} * * {','.join(map(str, days))}", zone, f"{_name(days)} at {shown}")


def _clock_time(found: re.Match[str]) -> time:
    hour, minute, half = int(found["hour"]), int(found["minute"] or 0), found["half"]
    if minute > 59 or hour > 23 or (half and not 1 <= hour <= 12):
        raise _refusal("there is no such time of day. Write it like `9:00`, `21:30` or `9:30pm`.")
    if not (half or found["minute"] or hour > 12):
        raise _refusal(f"that could be in the morning or the evening. Write `{hour or 12}am` or `{hour or 12}pm`.")
    return time(hour % 12 + (12 if half == "p" else 0) if half else hour, minute)


def _date(word: str, today: date) -> date | None:
    if word in ("today", "tomorrow"):
        return today if word == "today" else today + timedelta(1)
    if not re.fullmatch(r"20\d\d-\d\d-\d\d", word):
        return None
    try:
        return date.fromisoformat(word)
    except ValueError:
        raise _refusal(f"there is no such date. Write the year, the month and the day, as in `{today}`.") from None


def _moment(day: date, clock: time, zone: ZoneInfo) -> float:
    moment = datetime.combine(day, clock, zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise _refusal("the clocks change that night, so that time comes twice or not at all. Choose another.")
    return moment.timestamp()


def _days_in(word: str) -> list[int]:
    """Return the days that a word such as `mondays`, `weekdays` or `mon-fri` stands for."""
    if group := _GROUPS.get(word.removesuffix("s")):
        return list(group)
    first, _, last = word.partition("-")
    start, end = _day(first), _day(last or first)
    return [(start + offset) % 7 for offset in range((end - start) % 7 + 1)]


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and f"{name}s".startswith(word):
            return number
    raise _refusal(f"{notices.short_code(word, 30, 'that')} is no day that the relay knows. {_EXAMPLES}")


def _name(days: list[int]) -> str:
    if days in ([*range(7)], [*range(1, 6)]):
        return "every day" if len(days) == 7 else "every weekday"
    *others, last = [_DAYS[day].title() for day in sorted(days, key=lambda day: day or 7)]
    return f"every {', '.join(others)} and {last}" if others else f"every {last}"
