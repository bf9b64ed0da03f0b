import sys

from relay.cli.output import show_table


def test_a_table_fits_a_narrow_terminal_and_keeps_ids_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    show_table(["ID", "AGE", "TEXT"], [["a" * 20, "6s", "some words that go on for rather a long time"]], "")

    assert capsys.readouterr().out.splitlines() == [
        "ID                    AGE",
        "aaaaaaaaaaaaaaaaaaaa  6s",
        "    some words that go on for",
        "    rather a long time",
    ]
