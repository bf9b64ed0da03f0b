"""Finds secrets by their form: providers' keys, private keys, and passwords in URLs, headers and commands."""

import re
from collections.abc import Iterator

from relay.common.redact import values
from relay.common.redact.values import Shape, Span

_LONG_WORD = re.compile(r"(?<![\w.=:/-])[\w.=:/-]{18,}+", re.ASCII)
_START = r"(?:(?<!\w)(?<!\w-)|(?<=\\[nrt]))"  # This also matches after a diff's `-`, and after an escaped newline.
# The rest of such a key must look generated, since `sk-` and `hf_` begin ordinary names too.
_PREFIXED = re.compile(
    rf"""{_START}(?:
        sk|xai|gsk|pplx|r8|csk|nvapi|tvly|fw|pcsk|lsv2|hf  # models and their tools
        |gh[oprsu]|github_pat|gl(?:pat|dt|rt|ptt|sa|c)|npm|pypi|dckr_pat|rubygems|bkua|CCIPAT|tfp|pul  # code and CI
        |xox[abeoprs]|xapp|syt|mct|twa|lin_api|ntn|secret|figd|sntry[su]|PMAK|NRAK|xkeysib|re|key|GOCSPX  # services
        |do[opr]_v1|sbp|sb_secret|nfp|rnd|fo1|tskey|pscale_(?:pw|tkn)|AVNS|npg  # hosting
        |[rs]k_(?:live|test)|whsec|shp(?:at|ca|pa|ss)|sq0(?:atp|csp)  # payment
        |relay(?=_[0-9a-f]{{48}})
    )[-_](?P<rest>[\w-]{{16,}}+)""",
    re.ASCII | re.VERBOSE,
)
_KEYS = re.compile(
    rf"""{_START}(?:
        (?:AKIA|ASIA)[0-9A-Z]{{16}}\b | AIza[\w-]{{30,}}+ | ya29\.[\w.-]{{20,}}+ | 1//0[\w-]{{40,}}+
        | SG\.[\w-]{{20,30}}+\.[\w-]{{30,}}+ | (?:hv[sbr]|dp\.(?:st|pt|sa))\.[\w.-]{{24,}}+ | dapi[0-9a-f]{{32}}\b
        | ATATT3[\w=-]{{40,}}+ | AGE-SECRET-KEY-1[0-9A-Z]{{50,}}+ | SK[0-9a-f]{{32}}\b | [0-9a-f]{{32}}-us\d\d?\b
        | [A-Za-z0-9]{{14}}\.atlasv1\.[\w=-]{{40,}}+
        | eyJ[\w-]{{8,300}}+\.[\w-]{{8,}}+\.[\w-]*+  # a JSON web token
        | [MNO][\w-]{{23,27}}+\.[\w-]{{6}}\.[\w-]{{27,}}+  # a Discord bot's
    )
    | (?<!\d)\d{{8,10}}:AA[\w-]{{30,}}+  # a Telegram bot's
    | (?<=hooks\.slack\.com/services/)[\w/]{{20,}}+ | (?<=discord\.com/api/webhooks/)[\w/-]{{30,}}+""",
    re.ASCII | re.VERBOSE,
)
_BREAK = r"(?:\\[nr]|[\s\"',>]|(?<=\n)-(?!--)|\d{1,6}[\t:→])"  # A line break, also in a string, diff or listing.
_PRIVATE_KEY = re.compile(
    rf"-----BEGIN [A-Z0-9 ]{{0,30}}PRIVATE KEY[A-Z ]{{0,10}}-----(?:\s{{1,4}}[\w-]{{1,20}}: [^\n]{{1,80}}){{0,3}}"
    rf"{_BREAK}{{0,40}}+(?P<body>(?:{_BREAK}{{0,40}}+[A-Za-z0-9+/=]{{16,}}+)++"
    rf"(?:{_BREAK}{{1,40}}+[A-Za-z0-9+/=]++(?={_BREAK}{{1,40}}+\+?-----))?)",
    re.ASCII,
)

_WORD = r"""(?:'(?P<single>[^'\n]{1,300})'|"(?P<double>[^"\n]{1,300})"|(?P<bare>[^\s'"`;&|<>]{1,300}+))"""
_SAME_COMMAND = r"[^\n;&|]{0,200}?"
# In each of these places, a value is a password even if a person chose it. A pattern is tried only if the text has one
# of the strings in its key, which are separated by `|`.
_PASSWORD_PLACES = {
    "://": r"""://[^\s/:@'"]{0,200}+:(?!\d{1,5}[/?])(?P<bare>[^\s@'"`]{1,300}+(?:@[^\s@/'"`?,]{1,100}+(?=@))*)@""",
    "@tcp(": r"""(?<![\w-])[\w-]{1,60}+:(?P<bare>[^\s'"`]{1,100}?)@tcp\(""",
    "mysql|mariadb": rf"\b(?:mysql|mariadb)[\w-]{{0,10}} (?:{_SAME_COMMAND} )?-p{_WORD}",
    "curl|wget|http": rf"""\b(?:curl|wget|https?) (?:{_SAME_COMMAND} )?(?:-[uUa] ?|--(?:proxy-)?user[ =]|--auth[ =])"""
    r"""['"]?[^\s:'"]{0,100}:(?P<bare>[^\s'"`]{1,300}+)""",
    "sshpass|login|mongo": rf"\b(?:sshpass|(?:docker|podman|az|oc|cf|registry) login|mongo\w{{0,8}}) "
    rf"(?:{_SAME_COMMAND} )??-p ?{_WORD}",
    "redis-cli": rf"\bredis-cli (?:{_SAME_COMMAND} )?-a {_WORD}",
    "sqlcmd|zip|mosquitto": rf"\b(?:sqlcmd|(?:un)?zip|mosquitto_[ps]ub) (?:{_SAME_COMMAND} )?-P ?{_WORD}",
    "ldap": rf"\bldap\w{{3,8}} (?:{_SAME_COMMAND} )?-w ?{_WORD}",
    "htpasswd": rf"\bhtpasswd -\w{{0,4}}b\w{{0,4}} (?:\S{{1,100}} ){{1,2}}{_WORD}",
    "sqlplus|jdbc:oracle": r"(?:\bsqlplus (?:-\w )?|:thin:)\w{1,60}/(?P<bare>[^\s@]{1,100}+)@",
    "--password-stdin|sudo -S|chpasswd": rf"\b(?:echo|printf) (?:-n )?{_WORD} ?\| ?{_SAME_COMMAND}"
    r"(?:--password-stdin|sudo -S|chpasswd)",
    "IDENTIFIED|identified": rf"(?i:\bidentified (?:with \w{{1,40}} )?by) (?=['\"]){_WORD}",
    " pass:": rf"-pass(?:in|out)? pass:{_WORD}",
    ":5432:|:*:": r"(?m)^[+-]?[\w.*-]{1,100}:(?:5432|\*):[\w*-]{1,64}:[\w*-]{1,64}:(?P<bare>\S{1,300})$",  # .pgpass
}
_PLACES = [(signs.split("|"), re.compile(pattern)) for signs, pattern in _PASSWORD_PLACES.items()]
_TOKEN_IN_A_URL = re.compile(r"://([\w.~%-]{12,300}+)(?::x-oauth-basic|:)?@")
_HEADER = re.compile(
    r"""(?:(?P<named>\bauthorization["']?\]? ?[:=,] ?["']?(?:bearer|basic|token|bot|apikey))|\bbearer) """
    r"(?P<value>[\w.~+/=-]{8,}+)",
    re.ASCII | re.IGNORECASE,
)
_COOKIES = re.compile(r"""\bcookie["']?: ?["']?([^\n"']{1,4096})""", re.IGNORECASE)


def holds_private_key(text: str) -> bool:
    """Return whether the text contains a private key in PEM form."""
    return bool(_PRIVATE_KEY.search(text))


def _is_a_password(value: str) -> bool:
    if (shape := values.shape_of(value)) is Shape.GENERATED:
        return True
    return shape is not Shape.NOTHING and not (re.search(r"[;|<>`{]|\$\(|&&", value) or values.is_ordinary(value))


def _in_places(text: str) -> Iterator[Span]:
    """Yield the passwords in URLs and in the options of well-known programs."""
    for signs, place in _PLACES:
        if not any(sign in text for sign in signs):
            continue
        for found in place.finditer(text):
            group = next(name for name, value in found.groupdict().items() if value)
            if _is_a_password(found[group]):
                yield found.span(group)


def _in_headers(text: str) -> Iterator[Span]:
    """Yield the credentials in Authorization and Cookie headers."""
    for found in _HEADER.finditer(text):
        value = found["value"].rstrip(".")
        is_a_token = values.shape_of(value) in (Shape.GENERATED, Shape.MIXED)
        if is_a_token or (found["named"] and _is_a_password(value)):
            yield found.start("value"), found.start("value") + len(value)
    for header in _COOKIES.finditer(text):
        for cookie in re.finditer(r"=([^;\s]+)", header[1]):
            if values.looks_generated(cookie[1], shortest=12):
                yield header.start(1) + cookie.start(1), header.start(1) + cookie.end(1)


def _keys_in(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the providers' API keys in one part of the text."""
    yield from (found.span() for found in _KEYS.finditer(text, start, end))
    for found in _PREFIXED.finditer(text, start, end):
        parts = re.split("[-_]", found["rest"][:300])
        if any(len(part) >= 12 and (re.search(r"\d.*\d", part) or values.looks_generated(part)) for part in parts):
            yield found.span()


def find(text: str) -> Iterator[Span]:
    """Yield the span of each secret that has a known form."""
    for word in _LONG_WORD.finditer(text):  # This is far quicker than trying each format at every position.
        yield from _keys_in(text, *word.span())
    if "PRIVATE KEY" in text:
        keys = _PRIVATE_KEY.finditer(text)
        yield from (key.span("body") for key in keys if values.looks_generated(key["body"][:64].split()[0]))
    yield from (found.span(1) for found in _TOKEN_IN_A_URL.finditer(text) if values.looks_generated(found[1]))
    yield from _in_places(text)
    yield from _in_headers(text)
