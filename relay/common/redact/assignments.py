"""Finds the value given to a name such as `password`, in a config, in code, in a command or in a sentence.

A value is masked only if its shape fits a secret in that place. `password = user_input` is code, so it stays.
"""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from relay.common.redact import names, values
from relay.common.redact.names import Kind, Name
from relay.common.redact.values import Shape, Span


class Place(Enum):
    """Where a value stands. That decides how much it must look like a secret."""

    QUOTED = auto()  # in a string, so certainly data
    SETTING = auto()  # unquoted, in a config, the environment or an option
    CODE = auto()  # unquoted, where a variable's name would stand
    SENTENCE = auto()  # after "is", or a similar word
    NEARBY = auto()  # only a space or a comma ties it to the name


@dataclass(frozen=True, slots=True)
class Value:
    text: str
    start: int
    place: Place


_SIGN = re.compile(
    r"""
    (?:\\?["'`])?(?:\*\*)?[\])]?
    (?:
        (?P<pair>,?\s{1,40}[+-]?\s{0,40}["']?(?i:value|default)["']?\ ?[:=]\ ?)  # name: DB_PASSWORD, value: ...
        | (?P<fallback>:-|\ (?:\|\||\?\?|or)\ (?=["']))
        | (?P<equals>(?::\ ?[\w&\[\]| ]{1,30}?\ |\ string\ )=\ |[ \t]{0,40}+(?::=|\?=|=>|=(?![=~]))[ \t]{0,40}+)
        | (?P<colon>[ \t]{0,40}+:(?![:/])(?:\*\*)?[ \t]{0,40}+)
        | (?P<tag>>(?=[^<\n]{1,300}</))
        | (?P<call>\((?=["'][^"'\n]{1,300}["']\)))
        | (?P<verb>(?:\ (?:for|of)\ [^\n.]{1,40}?)?\ (?:is|was|to|as|(?:is|was)\ (?:now|set\ to)|set\ to):?\ )
        | (?P<comma>,\ ?(?=["']))
        | (?P<space>[ \t]{1,40}+(?:\|\ )?)
    )
    (?:\*\*(?=\w))?
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(r"""[bru@]?(?P<quote>\\?["']|`)(?P<text>(?:\\.|[^\n]){0,4096}?)(?P=quote)""")
_BARE = re.compile(r"""[^\s"'`]{1,4096}+""")
_EXPANSION = re.compile(r"\$[({]|`|\{\{|#\{")
_OPERATOR = re.compile(r"[;|<>]|&&|\$[({]|\\[nr]|[&,](?=[\w.-]{1,40}[=:]|[A-Za-z_]*$)")
_COMMAND_OR_PARAMETER = re.compile(
    r"""
    $ | [/~] | \.\.?/ | [\w.-]{2,40}=[^=] | (?<=\\n) | (?<=&&) | (?<=\|)\| | (?<=>)[>&]
    | [A-Za-z][a-z]+\d?(?:[_./-]+[a-z\d]+)*(?:$|[;&|<>)])  # the name of a program or a file
    """,
    re.VERBOSE,
)
_CALL = re.compile(r"[&*!]?[$@]?[A-Za-z_][\w.:>?!-]{0,100}(?:[(\[<{](?:$|.*[)\]>}\"'])|[(\[]$)")
_IDENTIFIER = re.compile(r"[&*]?[A-Za-z_]\w*(?:(?:\??\.|::|->)\w+)+!?|[A-Za-z]*_\w*|[a-z]+(?:[A-Z][a-z]*\d?)+")
_NAME_IN_CODE = re.compile(r"[a-z_]\w*(\.[a-z_]\w*|\.[A-Z][A-Z_\d]*\b)+|[a-z\d]+(_[a-z\d]+)+")
_PHRASE = re.compile(r"[\w][\w ,;.!?'-]*")
_PASSPHRASE = re.compile(r"[A-Za-z]{2,}(?: [A-Za-z]{2,}){2,30}(?=\r?$)", re.MULTILINE)
_ENDS_A_SETTING = re.compile(r"[ \t]*(?:#|\r?$)", re.MULTILINE)
_TAKES_A_WORD = re.compile(r"(?:login \S+|ENV|ARG|setenv|setx|set(?: -\w+)?)\s+$")
_TOKEN = re.compile(r"""(?!(?<=:)-)[^\s"'`<>,;|()\[\]{}=:*\\]{10,4096}+={0,2}""")
_NOT_ITS_VALUE = re.compile(
    r"(?i)\b(commit|sha\d*|hash|integrity|checksum|digest|fingerprint|public|https?|h1|ssh-\w+|data)\b|id\b|\n\s*\n.*\n"
)
_IS_NO_SECRET = re.compile(r"(?:id|type|src)=|(?:required|nullable|sometimes)\||(?:[a-z]+[.-])+\d00$")
_SIGNS_IN = re.compile(r"(?:login|[cC]onnect(?:ion)?|\bsign|\bverify|[aA]uthenticate|Stripe|Client)\(([^()\n]{10,300})")
_STRING = re.compile(r"""(["'])([^"']*)\1""")
_NEARBY_CHARS = 80


def _quoted(found: re.Match[str], sign: str) -> Value | None:
    """Return the value in a quoted string, or None if the quotes hold code or nothing."""
    text = found["text"]
    if expansion := _EXPANSION.search(text):
        is_literal = found["quote"] == "'" and values.looks_generated(text, shortest=16)
        text = text if is_literal else text[: expansion.start()]
    # In `input("Password: ").strip() or f("x")` the quote ends a string, and what follows it is code.
    is_code = re.match(r"[\s)\]},;]|[+.%].*[+.(,]$", text) or (" " in text and not _PHRASE.fullmatch(text))
    if not text or (is_code and not (values.looks_generated(text, shortest=12) and not re.search(r"\(\)|[(+]$", text))):
        return None
    if sign in ("comma", "space", "call", "fallback"):
        return Value(text, found.start("text"), Place.NEARBY)
    is_code_in_prose = found["quote"] == "`" and (_IDENTIFIER.fullmatch(text) or _CALL.match(text))
    return Value(text, found.start("text"), Place.CODE if is_code_in_prose else Place.QUOTED)


def _without_what_follows(word: str, *, in_a_query: bool) -> str:
    """Cut an unquoted word where the next command, parameter or sentence begins."""
    if in_a_query:
        word = re.split("[&#]", word)[0]
    for operator in _OPERATOR.finditer(word[:300]):
        if _COMMAND_OR_PARAMETER.match(word, operator.end()) or not values.looks_generated(word, shortest=12):
            word = word[: operator.start()]
            break
    return word if word.endswith(("...", "***")) else word.removesuffix("**").rstrip(".,:)]}\\")


def _is_a_call(line: str, word: str) -> bool:
    """Return whether a word begins a call, an index or a generic type, and is not a password with brackets."""
    ends_like_one = re.search(r"[(\[]$|[)\]][.,;]|[)\]]$", word)
    has_no_name = re.match(r"\W?[A-Za-z]*\d+[A-Za-z]+\d*[A-Z]", word)
    is_a_password = (has_no_name or not ends_like_one) and values.looks_generated(word, shortest=14)
    return bool(_CALL.match(line)) and not is_a_password


def _bare(text: str, name: Name, sign: re.Match[str]) -> Value | None:
    """Return the unquoted value that follows a name and its sign, if there is one."""
    if not (found := _BARE.match(text, sign.end())):
        return None
    if sign["tag"]:
        return Value(found[0].partition("<")[0], found.start(), Place.SETTING) if found[0][0] != "<" else None
    if _is_a_call(text[found.start() : found.start() + 300].partition("\n")[0], found[0]):
        return None
    word = _without_what_follows(found[0], in_a_query=text[name.start - 1 : name.start] in ("?", "&"))
    if not word:
        return None
    end = found.start() + len(word)
    written = sign[sign.lastgroup or 0]
    match sign.lastgroup:
        case "equals" if written == "=":
            is_an_argument = text[end : end + 1] in (",", ")") and not name.is_variable
            place = Place.CODE if is_an_argument else Place.SETTING
        case "equals":
            place = Place.NEARBY if written.startswith("= ") else Place.CODE  # `PASSWORD= reboot` runs that word
        case "colon" | "pair" if _ENDS_A_SETTING.match(text, end):
            place = Place.SETTING
        case "colon" | "pair" | "verb":
            place = Place.SENTENCE
        case "fallback":
            place = Place.SETTING
        case "space" if sign[0].startswith("`"):
            place = Place.NEARBY
        case "space" if name.text.startswith("-") or _TAKES_A_WORD.search(text, max(name.start - 80, 0), name.start):
            place = Place.NEARBY if word.startswith("-") else Place.SETTING
        case _:
            place = Place.SETTING if name.text == "requirepass" else Place.NEARBY
    return Value(word, found.start(), place)


def _passphrase(text: str, name: Name, sign: re.Match[str]) -> Value | None:
    """Return a value of several unquoted words, as an env file allows.

    In `PASSWORD=x make test` the later words are a command, so a line whose second word is a program is skipped.
    """
    line = text[max(name.start - 40, 0) : name.start].rpartition("\n")[2]
    begins_the_line = line.strip(" \t+-") in ("", "export")
    if name.kind < Kind.SECRET or sign.lastgroup not in ("equals", "colon") or not begins_the_line:
        return None
    if not (name.is_variable or "phrase" in name.text) or not (found := _PASSPHRASE.match(text, sign.end())):
        return None
    return None if shutil.which(found[0].split()[1]) else Value(found[0], found.start(), Place.QUOTED)


def _is_tied(text: str, name: Name, sign: str) -> bool:
    """Return whether the string after a name is certainly its value, although there is no `=` or `:`."""
    if sign == "call":  # setPassword("...")
        return bool(re.search(r"(?i)\b(set|with)", name.text))
    if sign == "comma":  # define("DB_PASSWORD", "...")
        return name.is_variable and text[max(name.start - 2, 0) : name.start].startswith("(")
    # This covers SQL's PASSWORD '...', a variable's default, and a command's option.
    return name.text.rpartition(".")[2].isupper() or name.text.startswith("-")


def _value_of(text: str, name: Name, *, is_command: bool) -> Value | None:
    """Return the value that the text gives to a name, if it gives one."""
    if not (sign := _SIGN.match(text, name.end)):
        return None
    if not (quoted := _QUOTED.match(text, sign.end())):
        passphrase = None if is_command else _passphrase(text, name, sign)
        return passphrase or _bare(text, name, sign)
    if not (value := _quoted(quoted, sign.lastgroup or "")):
        return None
    if (sign["equals"] or "").startswith("= ") and is_command:
        return Value(value.text, value.start, Place.NEARBY)
    if value.place is Place.NEARBY and _is_tied(text, name, sign.lastgroup or ""):
        return Value(value.text, value.start, Place.QUOTED)
    return value


def _is_secret(name: Name, value: Value) -> bool:
    """Decide from the name's kind, the value's shape and its place whether the value is a secret."""
    shape, text, place = values.shape_of(value.text), value.text, value.place
    if _IS_NO_SECRET.match(text):  # a mount's options, a validation rule or a design token
        return False
    if shape is Shape.GENERATED:
        if place is Place.NEARBY or (name.kind is Kind.KEY and not name.is_variable):
            return _is_unmistakable(text)
        return place is Place.QUOTED or not _NAME_IN_CODE.fullmatch(text)
    if shape is Shape.NOTHING or name.kind is Kind.KEY or place is Place.NEARBY:
        return False
    is_a_setting = name.is_variable and place is Place.SETTING
    if shape is not Shape.NUMBER and values.is_ordinary(text, name.text, is_a_setting=is_a_setting):
        return False
    is_data = place in (Place.QUOTED, Place.SETTING)
    if shape is Shape.NUMBER:
        return place is not Place.CODE and len(text) >= (4 if name.kind is Kind.PASSWORD and is_data else 8)
    is_certain = name.is_variable and is_data  # The value cannot be a label or a variable's name.
    if not is_certain and len(text.encode("ascii", "ignore")) < len(text) / 2:
        return False
    if place is not Place.QUOTED and not is_certain and (_IDENTIFIER.fullmatch(text) or names.kind_of(text)):
        return False
    if name.kind is Kind.TOKEN:
        if shape is Shape.MIXED:
            return is_data and len(text) >= (6 if name.is_variable else 8) and not re.search(r"[ <\[|]", text)
        return is_certain and place is Place.SETTING and len(text) >= 8
    if shape is Shape.MIXED:
        return is_data or (len(text) >= 6 and text[0].isalpha() and not re.search(r"[(\[{<]", text))
    return is_data and (is_certain or not text[0].isupper()) and not re.search(r"[(\[{<]", text)


def _is_unmistakable(word: str) -> bool:
    """Return whether a word is generated, and is not a commit's hash, a UUID or a file's name."""
    has_every_class = all(re.search(each, word) for each in ("[a-z]", "[A-Z]", "[0-9]"))
    is_long_and_not_hex = len(word) >= 16 and word.isalnum() and bool(re.search("[g-zG-Z]", word))
    is_a_name = re.search(r"\.\w{2,4}$|^sha\d+-|^[A-Za-z]{2,8}_|[(\[{\\]|(?:[A-Z][a-z]{3,}){2}", word)
    is_a_name = is_a_name or re.fullmatch(r"[a-z_.]+\.[A-Z_\d]+", word)  # a module's constant
    return (has_every_class or is_long_and_not_hex) and not is_a_name and values.looks_generated(word, shortest=10)


def _nearby(text: str, name: Name) -> Span | None:
    """Return the first generated word shortly after a name, as in a table, a call or a block of code."""
    if name.kind is Kind.KEY and name.text.lower() not in ("login", "secrets", "passwords"):
        return None
    for found in _TOKEN.finditer(text[name.end : name.end + _NEARBY_CHARS + 20]):
        start = name.end + found.start()
        if found.start() > _NEARBY_CHARS or _NOT_ITS_VALUE.search(text, name.end, start):
            break
        whole = _TOKEN.match(text, start)
        if whole and found.start() and _is_unmistakable(word := whole[0].rstrip(".")):
            return start, start + len(word)
    return None


def _gives_no_value(text: str, name: Name) -> bool:
    """Recognise a name that only looks assigned: `PWD=/home`, a test's `PASS: name`, or `x ? "password" : "text"`."""
    is_a_choice = re.search(r"""\?\s*["']$""", text[max(name.start - 10, 0) : name.start])
    is_a_tests_result = re.match(r"PASS: (?:test|[\w.-]*/)", text[name.start : name.start + 80], re.ASCII)
    return bool(is_a_choice or is_a_tests_result) or text.startswith(("PWD=/", "OLDPWD=/"), name.start)


def _in_calls_that_sign_in(text: str) -> Iterator[Span]:
    """Yield the generated strings that are passed to a call such as `login(...)`."""
    for call in _SIGNS_IN.finditer(text):
        for string in _STRING.finditer(text, *call.span(1)):
            if len(string[2]) >= 12 and not re.search(r"[/:@ ]", string[2]) and _is_unmistakable(string[2]):
                yield string.span(2)


def find(text: str, *, is_command: bool) -> Iterator[Span]:
    """Yield the span of each secret that is given to a name."""
    yield from _in_calls_that_sign_in(text)
    masked_up_to = 0
    for name in names.find(text):
        if name.start < masked_up_to or _gives_no_value(text, name):
            continue
        value = _value_of(text, name, is_command=is_command)
        if value and _is_secret(name, value):
            masked_up_to = value.start + len(value.text)
            yield value.start, masked_up_to
        elif span := _nearby(text, name):
            yield span
