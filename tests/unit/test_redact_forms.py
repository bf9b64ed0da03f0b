"""The forms in which secrets are written, each with many values, and code that only looks like them.

The forms are model-written, and every value is made up.
"""

import base64
import random
import string

import pytest

from relay.common.redact import redact

_random = random.Random(18)
ALPHANUMERIC = string.ascii_letters + string.digits


def generated(length, alphabet=ALPHANUMERIC):
    """With a digit and both cases, as password rules demand."""
    return "".join([*_random.choices(alphabet, k=length - 3), _random.choice("bK"), "7", "q" if length % 2 else "Z"])


GENERATED = [generated(length) for length in (16, 20, 24, 32, 40) for _ in range(4)]
ENCODED = [_random.randbytes(size).hex() for size in (16, 20, 32)] + [
    *(base64.b64encode(_random.randbytes(size)).decode() for size in (24, 30, 32)),
    "3f2b8c1e-9d4a-4e7b-a1c6-5e8f0d2b7a93",
]
WITH_SIGNS = [generated(20, ALPHANUMERIC + "!#$%&*+?@^_") for _ in range(6)]
CHOSEN = ["hunter22", "Summer2024!", "tr0ub4dor", "P@ssw0rd99"]

PASSWORD_FORMS = [
    *("DB_PASS=@", "export PGPASSWORD='@'", "+SMTP_PASSWORD=@", "      - MYSQL_ROOT_PASSWORD=@", "  password: @"),
    *('"password": "@",', "{'passwd': '@'}", "spring.datasource.password=@", "password = @", 'password := "@"'),
    *("Server=db;User Id=sa;Password=@;Encrypt=true", "<password>@</password>", "ENV DB_PASSWORD @", "requirepass @"),
    *("- name: DB_PASSWORD\n  value: @", '<add key="DbPassword" value="@" />', "define('DB_PASSWORD', '@');"),
    *("const dbPassword = '@';", 'String password = "@";', "'password' => '@',", 'user.setPassword("@");'),
    *('os.getenv("DB_PASSWORD", "@")', "process.env.DB_PASSWORD || '@'", "${DB_PASSWORD:-@}", 'connect(password="@")'),
    *("mysql -u root -p'@' app", "sshpass -p '@' ssh host", "docker login -u me -p '@'", "redis-cli -a '@' ping"),
    *("tool --password '@'", "tool --db-password=@", "curl -u 'admin:@' https://example.org", "sqlcmd -U sa -P '@'"),
    *("CREATE USER app WITH PASSWORD '@';", "CREATE USER app IDENTIFIED BY '@';", "machine h login a password @"),
    *("echo '@' | docker login --password-stdin", "db:5432:app:app:@", "redis://:@AT_cache:6379/0"),
    *("**Password:** @", "The password is `@`.", "The password for the admin user is @", "I set the password to `@`."),
    *("- `DB_PASSWORD`: `@`", 'psk="@"', 'password: str = "@"', '{\\"password\\":\\"@\\"}'),
]
KEY_FORMS = [
    *("STRIPE_KEY=@", "AUTH_TOKEN=@", "aws_secret_access_key = @", '"client_secret": "@"', "apiKey: '@',"),
    *('curl -H "X-Api-Key: @"', "Authorization: Token @", "https://example.org/v1?api_key=@&page=2", "AccountKey=@;"),
    *("//registry.example.org/:_authToken=@", "    token: @", 'os.environ["API_KEY"] = "@"', "tool --api-key @"),
    *("GITHUB_TOKEN_CI=@", "Your API key is @.", 'headers = {"Authorization": "Bearer @"}', "Cookie: session=@"),
]
LOOSE_FORMS = [
    *("| DB_PASSWORD | @ |", "Your new password:\n```\n@\n```", 'auth=("admin", "@")', "password: |\n  @"),
    *("https://@AT_git.example.org/x.git", "Log in as admin with the password @ and change it.", "Token (@) expires."),
    *("aws configure set aws_secret_access_key @", 'secret = SecretStr("@")', "app:@AT_tcp(db:3306)/app"),
]


def leaked(form, secrets):
    written = {secret: form.replace("@", secret).replace("AT_", "@") for secret in secrets}
    return [shown for secret, text in written.items() if secret[-6:] in (shown := redact(text)) or secret[:6] in shown]


@pytest.mark.parametrize("form", PASSWORD_FORMS)
def test_a_password_is_masked_whether_it_was_generated_or_chosen(form):
    assert leaked(form, [*GENERATED, *WITH_SIGNS, *CHOSEN]) == []


@pytest.mark.parametrize("form", KEY_FORMS)
def test_a_key_is_masked_in_any_encoding(form):
    assert leaked(form, [*GENERATED, *ENCODED]) == []


@pytest.mark.parametrize("form", LOOSE_FORMS)
def test_a_generated_value_is_masked_near_a_name_for_one(form):
    assert leaked(form, GENERATED) == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("JWT_SECRET: mysupersecretvalue", "JWT_SECRET: [secret]"),
        ("DB_PASSWORD=correct horse battery staple\nPORT=1", "DB_PASSWORD=[secret]\nPORT=1"),
        ("PGPASSWORD=swordfish ls some files", "PGPASSWORD=[secret] ls some files"),
        ("PASSWORD=hunter22; rm -rf build", "PASSWORD=[secret]; rm -rf build"),
        ("TOKEN=abc123&&reboot", "TOKEN=[secret]&&reboot"),
        ('login(password="hunter22") or os.remove("app.db")', 'login(password="[secret]") or os.remove("app.db")'),
        ("SECRET_KEY=django-insecure-8k$2v!x(Zq8xT4vLm2Rp9Wk7", "SECRET_KEY=[secret]"),
        ("postgres://app:Xk9a/Zq8xT4vLm2Rp9Wk7@db/app", "postgres://app:[secret]@db/app"),
        ('smtp.login("me@example.com", "Xk9mQ2vLp7Rt")', 'smtp.login("me@example.com", "[secret]")'),
        ('getConnection(url, "root", "Xk9mQ2vLp7Rt")', 'getConnection(url, "root", "[secret]")'),
        ('jwt.sign(payload, "Xk9mQ2vLp7Rt")', 'jwt.sign(payload, "[secret]")'),
        ("password: 482913", "password: [secret]"),
    ],
)
def test_a_mask_covers_the_whole_value_and_nothing_else(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize("is_command", [False, True])
@pytest.mark.parametrize("code", ["&&pg_dump x", ";drop_db.sh", ";bin/wipe", ">app.db", ";mkfs.ext4 sda", "||Halt9x"])
def test_what_follows_a_generated_value_in_a_shell_stays(code, is_command):
    assert redact(f"PGPASSWORD=Zx81kLmq02aaBB{code}", is_command=is_command) == f"PGPASSWORD=[secret]{code}"


HARMLESS = r"""
typed = input("Enter password: ").strip() or os.remove("app.db")
print("Password: " + name + " is weak")
url = "?password="+encode(word)+"&next=1"
log.info('token=%s, secret=%s', token, secret)
token = oauth2_client.token
password = user_input
self.password = password
const token = await getToken();
password = form.cleaned_data["password1"]
user = User(password=hashed, token=new_token)
{ password: hashedPassword, apiKey: config.apiKey }
password: Option<String>,
password: z.string().min(8),
password: string;
secret_key: SecretStr
max_token = 4096
MAX_TOKENS=128000
"jsonwebtoken": "^9.0.2",
token = "NUMBER"
pad_token = "left"
eos_token = "<|endoftext|>"
api_key = "YOUR_KEY_HERE"
API_KEY=your-api-key-here
OPENAI_API_KEY=<your key>
ACCESS_TOKEN = "access_token"
PASS: test_login
self.password = password; return self.authenticate('CRAM-MD5', self._CRAM_MD5_AUTH)
if password: socks_version = socks.PROXY_TYPE_SOCKS5
PASS: tests/login2.sh
type={show ? "password" : "textarea"}
ok ? "secret" : "public-v2"
'password' => 'hashed',
password: "required|min:8"
token: "color.blue.500"
docker build --secret id=npmrc,src=.npmrc .
PASSWORD_MIN_LENGTH=12
"token": "Token expired"
password: "Enter your password",
"password": "Mot de passe",
password: 必須項目です。8文字以上で入力してください。
forgotPassword: "/auth/forgot",
className="sk-circle-fade-dot-12345"
<input type="password" name="password" autocomplete="current-password">
token: ${{ secrets.GH }}
password: "{{ vault_db_password }}"
secretName: db-credentials
PASSWORD_FILE=/run/secrets/db_password
private_key = "keys/server.pem"
PWD=/home/me/project
--- PASS: TestLogin2 (0.01s)
key = "user:1234:profile"
cache_key = "9fceb02d0ae598e95dc970b74767f19372d61af8"
Fixed the token bug in commit 9fceb02d0ae598e95dc970b74767f19372d61af8.
The password is hashed with argon2id, and the token is stored in Redis.
Use the --password option, or --token TOKEN.
postgres://user:password@localhost:5432/db
https://example.org:8443/users/@me
mysql -u root -p app
docker run -p 8080:80 -u 1000:1000 app
Authorization: Bearer ${TOKEN}
"""


@pytest.mark.parametrize("text", HARMLESS.strip().splitlines())
def test_code_and_prose_stay_as_they_are(text):
    assert redact(text) == redact(text, is_command=True) == text
