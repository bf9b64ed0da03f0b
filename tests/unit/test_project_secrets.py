"""The secrets in a project's env files and in the environment are masked wherever they appear."""

import os

import pytest

from relay.bridge import project_secrets
from relay.redact import known, redact, redact_file, redact_unfinished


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


@pytest.mark.parametrize("command", ["rm -rf important", "x;rm", "/bin/rm"])
def test_an_env_file_cannot_hide_a_command_from_its_approver(command):
    project_secrets.learn_variables({"A_PASSWORD": command})
    assert redact(f"cd work && {command}", is_command=True) == f"cd work && {command}"
