"""The secrets in a project's env files and in the environment are masked wherever they appear."""

import os

import pytest

from relay.bridge.workspace import project_secrets
from relay.common.redact import known, redact, redact_file, redact_unfinished


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(known, "_secrets", {})


@pytest.mark.parametrize("place", [".env", ".env.local", "services/api/prod.env", "../.env"])
@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("DB_PASS=swordfish", "swordfish"),
        ('export SMTP_PASSWORD="my dog is old"  # for mail', "my dog is old"),
        ("STRIPE_KEY='9fceb02d0ae598e95dc970b74767f193'", "9fceb02d0ae598e95dc970b74767f193"),
        ("DATABASE_URL=postgres://app:pelican99@db/app", "pelican99"),
        *((f"A_PASSWORD='{each}'", each) for each in ("$ummer2024", "@Wintertime", "OPENSESAME", "1.2.3go!")),
        ("SMTP_PASS='two words here'", "two words here"),
        ("DATABASE_URL=postgres://app:p%40ssKiwi77@db/shop", "p@ssKiwi77"),
        ("API_TOKEN=483920174655", "483920174655"),
        ("STRIPE_KEY=correct-horse-battery-staple", "correct-horse-battery-staple"),
        ("JWT_SECRET=change-this-before-friday", "change-this-before-friday"),
        ("ADMIN_PASSWORD=grüße-aus-köln", "grüße-aus-köln"),
    ],
)
def test_a_secret_from_an_env_file_is_masked_in_a_sentence(tmp_path, place, line, secret):
    (file := (project := tmp_path / "project") / place).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{line}\r\nPORT=8080\r\n", "utf-8-sig")
    project_secrets.learn(project)

    text = f"I tried {secret}, on 8080."
    assert redact(text) == redact_file(text.encode()).decode() == "I tried [secret], on 8080."
    assert [cut for cut in range(len(text)) if secret[:2] in redact_unfinished(text[:cut])] == []


def test_a_secret_from_the_environment_is_masked_in_a_url_too():
    project_secrets.learn_variables({"DEPLOY_TOKEN": "Zq8/xT4v+Lm2Rp9", "PWD": "/home/me", "EDITOR": "nano2024"})
    assert (
        redact("GET /?t=Zq8%2FxT4v%2BLm2Rp9 from /home/me in nano2024") == "GET /?t=[secret] from /home/me in nano2024"
    )


def test_ordinary_words_and_examples_in_env_files_are_not_secrets(tmp_path):
    (tmp_path / ".env").write_text("DB_PASSWORD=postgres\nDB_USER=bookshop\nDB_PASS=bookshop\nAPI_KEY=changeme\n")
    (tmp_path / ".env.example").write_text("SMTP_PASSWORD=swordfish\n")
    os.mkfifo(tmp_path / ".env.pipe")
    project_secrets.learn(tmp_path)
    assert redact(text := "postgres has the bookshop; changeme; swordfish") == text


@pytest.mark.parametrize("command", ["rm -rf important", "x;rm", "/bin/rm", "shutil.rmtree", "--force-with-lease"])
def test_an_env_file_cannot_hide_a_command_from_its_approver(command):
    project_secrets.learn_variables({"A_PASSWORD": command})
    assert redact(f"cd work && {command}", is_command=True) == f"cd work && {command}"


@pytest.mark.parametrize(
    ("password", "shown"),
    [
        ("Tr0ub4dor&horse(battery)", "[secret]&[secret]([secret])"),
        ("p@$$w0rd;x", "[secret]$$[secret];[secret]"),
        ("pelican99;./evil now", "[secret];./evil now"),
        ("pelican99>notes", "[secret]>notes"),
    ],
)
def test_a_command_shows_of_a_known_password_only_what_a_shell_would_act_on(password, shown):
    project_secrets.learn_variables({"A_PASSWORD": password})
    assert redact(f"mysql -p'{password}'", is_command=True) == f"mysql -p'{shown}'"


@pytest.mark.parametrize("place", ["services/billing/src/main/resources/.env", ".env-prod", ".envs/.production/.db"])
def test_env_files_are_found_where_frameworks_keep_them(tmp_path, place):
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / place).write_text("DB_PASS=swordfish\n")
    project_secrets.learn(tmp_path)
    assert redact("Try swordfish.") == "Try [secret]."


def test_a_password_that_is_a_plain_word_masks_no_name_in_code():
    project_secrets.learn_variables({"SESSION_SECRET": "keyboard"})
    assert redact(code := "import keyboard; pynput.keyboard; keyboard.press(); keyboard(1)") == code
