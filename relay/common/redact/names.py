"""Finds the names, such as `DB_PASSWORD` or `apiKey`, whose value may be a secret."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache


class Kind(IntEnum):
    """How strongly a name suggests a secret. The higher the kind, the less its value must look like one."""

    NONE = 0
    KEY = 1  # Most keys are not secret.
    TOKEN = 2  # Parsers and models have tokens too.
    SECRET = 3
    PASSWORD = 4  # A person may have chosen it, so it need not look random.


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    start: int
    end: int
    kind: Kind

    @property
    def is_variable(self) -> bool:
        """Return whether the name is in capitals, like an environment variable."""
        return self.text.isupper()


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STEM = re.compile(r"pass|pw|psk|secret|token|key|cred|auth|salt|cookie|sig|login|mnemonic|_pat\b")
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # `lower` can change a text's length
_BEFORE_STEM = re.compile(r"[\w.-]{0,60}", re.ASCII)
_AFTER_STEM = re.compile(r"[\w-]{0,60}", re.ASCII)
_TWO_WORDS = re.compile(r"([A-Za-z]{2,12}) $")

_ENDINGS = _set_of("base value val string str text plain raw b hex prod production dev live test staging old new")
_PASSWORDS = ("password", "passwd", "passphrase", "passcode", "passwort", "mnemonic")
_SHORT_PASSWORDS = re.compile(r"(db|pg|ssh|require|store|key|root|admin|user|smtp|mail|ftp|my)?(pass|pwd|pw)|psk")
_ACCOUNTS = _set_of("db database smtp mail email ftp user admin root redis mysql postgres auth proxy ssh login wifi")
_SECRET_KEYS = _set_of(
    "api access secret private master app application signing encryption license licence auth client account "
    "shared service subscription admin deploy webhook jwt hmac session consumer"
)
_SECRET_TOKENS = _set_of("api access auth bot refresh bearer github gitlab slack npm vault private secret security")
_TOKENS = _set_of("credential credentials creds auth authorization cookie")
_OTHER_KEYS = _set_of("public pub publishable cache primary foreign sort partition idempotency row object site host")
_ABOUT_A_SECRET = _set_of(
    "id ids name names file path dir url uri endpoint hash digest type length len size count ttl field header prefix "
    "arn ref version address sha fingerprint index label pattern regex re"
)


def words_of(name: str) -> list[str]:
    """Split a name in any casing style into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


def _kind_of_word(word: str, before: str, *, is_variable: bool) -> Kind:
    if word.endswith(_PASSWORDS):
        return Kind.PASSWORD
    if found := _SHORT_PASSWORDS.fullmatch(word):  # "pass" is also a word of tests and compilers.
        return Kind.PASSWORD if found[1] or before in _ACCOUNTS or (before and is_variable) else Kind.TOKEN
    if word.endswith("secret"):
        return Kind.SECRET
    if word.endswith("token"):
        return Kind.SECRET if (word.removesuffix("token") or before) in _SECRET_TOKENS else Kind.TOKEN
    if word.endswith("key") and (word.removesuffix("key") or before) in _SECRET_KEYS:
        return Kind.SECRET
    if word in _TOKENS:
        return Kind.TOKEN
    is_a_key = word in ("key", "keys", "salt", "sig", "pat", "secrets", "passwords", "login")
    return Kind.KEY if is_a_key and before not in _OTHER_KEYS else Kind.NONE


@lru_cache(4096)
def kind_of(name: str) -> Kind:
    """Return how strongly a name suggests a secret. Its last word counts most."""
    words = words_of(name)
    if not words:
        return Kind.NONE
    while len(words) > 1 and words[-1] in _ENDINGS:
        words.pop()
    kinds = [
        _kind_of_word(word, before, is_variable=name.isupper())
        for before, word in zip(["", *words], words, strict=False)
    ]
    if kinds[-1] or words[-1] in _ABOUT_A_SECRET:
        return kinds[-1]
    return Kind.KEY if max(kinds) >= Kind.TOKEN else Kind.NONE  # as in GITHUB_TOKEN_CI


def find(text: str) -> Iterator[Name]:
    """Yield each name in the text that suggests a secret."""
    position = 0
    lowered = text.translate(_TO_LOWER)
    while stem := _STEM.search(lowered, position):
        before = _BEFORE_STEM.match(text[max(stem.start() - 60, position) : stem.start()][::-1])
        after = _AFTER_STEM.match(text, stem.end())
        assert before and after  # Both patterns match the empty text.
        start, position = stem.start() - before.end(), after.end()
        name = text[start:position]
        if name == "secret" and text[start - 1 : start] == "[":  # It is the relay's own mask.
            continue
        kind = kind_of(name.rpartition(".")[2]) and kind_of(name)
        if name.lower() in ("key", "token") and (first := _TWO_WORDS.search(text, max(start - 13, 0), start)):
            kind = kind_of(f"{first[1]} {name}")  # as in "the API key"
        if kind:
            yield Name(name, start, position, kind)
