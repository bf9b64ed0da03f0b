"""Judges whether a value looks generated, chosen by a person, or like no secret at all."""

import re
from enum import Enum, auto
from itertools import pairwise

from relay.common.redact.names import words_of

Span = tuple[int, int]
MASK = "[secret]"
SESSION_MASK = "[session]"


class Shape(Enum):
    NOTHING = auto()  # a placeholder, a reference, a path or a type
    NUMBER = auto()
    WORDS = auto()
    MIXED = auto()  # words with digits or signs, such as Summer2024!
    GENERATED = auto()


_JUDGED_CHARS = 200
_SAMPLED_CHARS = 48
# For each letter, those that commonly follow it in English words and in programs' names.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstu d:abdefilnorstu e:abcdefgiklmnopqrstvwxy f:aefilorstu "
    "g:aehilnorsu h:aeiort i:abcdefglmnoprstvxz j:eou k:eils l:acdeilopstuy m:abdeimopstu n:acdefgiklnopstuv "
    "o:abcdfgiklmnoprstuvw p:adeiloprstuy q:u r:acdefgiklmnoprstuvwy s:acefghiklmnoprstuwy t:acdefhilmnoprstuwy "
    "u:abcefilmnoprst v:aeio w:aehinors x:ceipt y:einpst z:e "
)
_COMMON_PAIRS = {each[0] + follower for each in _FOLLOWERS.split() for follower in each[2:]}
_SEPARATORS = "_-./:"
_NO_VALUE = re.compile(
    r"""
    \$[A-Za-z_]\w*[^\w\s]? | \$\d | \$[{(].* | \$[a-z_]\w*(?:[.\[:]|->).*  # a variable
    | [{%#]\{.* | \{.*\} | <.*> | \[.*\] | %\(?\w*\)?[sdvqr%] | [:@&*!][A-Za-z_]+ | \\.{1,5}  # a template or a symbol
    | .*(?:\.\.\.|…|\*\*\*|xxxx|XXXX|\[secret\]|\[session\]).* | (.)\1+  # cut short, or masked already
    | (?:\.{0,2}/|~/|[A-Za-z]:\\).* | [a-z]+://.* | [\w./-]+\.(?:txt|json|pem|key|env|ya?ml|py|[jt]sx?|html?|md)
    | [\^~<>=v]*\d+(?:\.[\dx*]+)+\S* | \d+(?:px|em|ms|[smhd])  # a version or a measure
    | (?i:(?:sha|md|base|utf|aes|[hre]s|ed|x|int|uint|float|oauth|argon|pbkdf|erc|http)-?\d+[\w-]{0,6})
    """,
    re.VERBOSE | re.DOTALL,
)
_PLACEHOLDERS = frozenset(
    "your yours here change changeme replace insert todo tbd example sample dummy fake placeholder redacted".split()  # noqa: SIM905
)
# A value with one of these words is a label, a message or a type.
_ORDINARY = _PLACEHOLDERS | frozenset(
    """
    a an the is are was be been must should can cannot not no yes please of for to in on with from and or if by at
    it this that has have does do will as when you enter type confirm current new old again forgot reset test
    required optional invalid incorrect wrong missing empty expired unknown unset set valid weak strong ok error
    none null nil true false undefined default auto enabled disabled off bearer basic hidden masked
    str string text bytes int integer number bool boolean any object list dict char varchar value field input
    hashed encrypted bcrypt scrypt plain plaintext
    flag flags option options argument include omit same prompt env environment file stdin read write self args data
    """.split()  # noqa: SIM905
)
_NAMES_A_SECRET = frozenset(["password", "passwd", "pass", "pwd", "secret", "token", "key", "api", "auth", "x"])


def _weight(pair: str, *, is_mixed_case: bool) -> float:
    """Return how much a common pair of letters suggests a word. A capital inside a word counts for less."""
    if pair[1].islower() or not is_mixed_case:
        return 1
    return 0.4 if pair[0].isupper() else 0


def looks_generated(value: str, shortest: int = 8) -> bool:
    """Return whether a value looks random. In words, most pairs of letters are common ones. In random text, few are."""
    value = value[:_SAMPLED_CHARS]
    min_length = shortest if re.search(r"\d", value) else max(shortest, 12)
    if " " in value or not value.isascii() or len(value) < min_length:
        return False
    pairs = [a + b for a, b in pairwise(value) if a not in _SEPARATORS and b not in _SEPARATORS]
    pairs = [pair for pair in pairs if not pair.isdigit()]
    common = sum(_weight(pair, is_mixed_case=not value.isupper()) for pair in pairs if pair.lower() in _COMMON_PAIRS)
    is_mostly_signs = sum(map(str.isalnum, value)) < len(value) / 2  # A regular expression, for example.
    return len(pairs) >= min(shortest - 2, 6) and common < 0.56 * len(pairs) and not is_mostly_signs


def shape_of(value: str) -> Shape:
    value = value[:_JUDGED_CHARS]
    if _NO_VALUE.fullmatch(value):
        # A generated password may begin with any sign.
        is_generated = value[0] in "$/" and not re.match(r"\$[{(]|\$[A-Z_\d]+$", value) and "." not in value
        return Shape.GENERATED if is_generated and looks_generated(value, shortest=12) else Shape.NOTHING
    if looks_generated(value):
        return Shape.GENERATED
    if len(value) < 4 or not any(map(str.isalnum, value)):
        return Shape.NOTHING
    if value.isdigit():
        return Shape.NUMBER
    return Shape.MIXED if re.search(r"\d|\w[!@#$%^&*?+]", value) else Shape.WORDS


def is_ordinary(value: str, name: str = "", *, is_a_setting: bool = False) -> bool:
    """Return whether a value reads as an example or a name. Unless it is a setting, labels and messages count too."""
    value = value[:_JUDGED_CHARS]
    words = set(words_of(value))
    if " " not in value and re.search(r"[a-z][A-Z]{2}|[!@#$%^&*]\w", value):  # No name or label looks like this.
        return False
    if " " not in value and re.search(r"\d", value):
        return bool({"your", "example", "placeholder"} & words or re.fullmatch(r"[A-Z]+(_[A-Z\d]+)+", value))
    if words <= _NAMES_A_SECRET | set(words_of(name)) or re.fullmatch(r"[A-Z_]+", value):
        return True
    return bool(words & (_PLACEHOLDERS if is_a_setting and len(words) > 1 else _ORDINARY))


def is_a_placeholder(value: str, name: str) -> bool:
    """Return whether a value is only a stand-in, such as "your-api-key-here", "xxxxxx" or "disabled"."""
    own = set(words_of(value[:_JUDGED_CHARS])) - _ORDINARY - _NAMES_A_SECRET - set(words_of(name))
    return len(set(value)) == 1 or not (own or re.search(r"[^A-Za-z_ .-]", value))
