import shutil
from pathlib import Path

from relay.bridge.hub_client.buffered import BufferedHub
from relay.bridge.hub_client.journal import Journal
from relay.protocol import http
from relay.protocol.messages import (
    Activity,
    Afterwards,
    Asked,
    Created,
    FileRef,
    Following,
    Lease,
    Paused,
    Quiet,
    Remark,
    Report,
    Returned,
    Waiting,
    Withdrawn,
    Working,
)
from runtimes.base import (
    Branched,
    Cause,
    Cut,
    Declined,
    Finished,
    NeverReceived,
    Option,
    Problem,
    Request,
    Retrying,
    Task,
    Terminal,
    Usage,
)

# Release 0.1.0's own code wrote this journal: one file, and one report for each kind of event below. It never changes.
JOURNAL_OF_THE_RELEASE = Path(__file__).parents[1] / "releases" / "0.1.0-journal.db"
EVENTS_OF_THE_RELEASE = (
    Created("reference", "/project", "A remark."),
    Waiting(7),
    Declined("to run a command", "rm x"),
    Quiet(90),
    Following(),
    Retrying(Problem(Cause.PROVIDER, "Overloaded.")),
    Branched(2),
    Asked("key", 7, "life", Request("question", "a question", "Which?", options=(Option("A", "One"),)), False, True),
    Withdrawn("key"),
    Remark("The agent made this.", FileRef("f1", "image.png"), "/project/image.png"),
    Working(),
    Afterwards(7, Finished("completed", "Later.")),
    Finished("failed", "Half an answer.", Problem(Cause.CONTEXT, "Full.")),
    Cut("It ran one command."),
    NeverReceived(),
    Paused(Problem(Cause.BUSY, "In use.", Terminal("12.34", "idle")), True),
    Returned(),
)
ACTIVITY_OF_THE_RELEASE = Activity(
    earlier_steps=1,
    steps=((0.5, "$ ls"),),
    plan=(Task("Look", "completed"),),
    words="So far",
    usage=Usage(10, 20, 0.5, 30, 40, "half"),
    files_changed=1,
    changed=("a.py",),
    evidence=("abc",),
    baseline="def",
)


class RecordingHub:
    def __init__(self):
        self.reports, self.files = [], {}

    async def report(self, report):
        self.reports.append(report)
        return True

    async def put_file(self, file, data):
        self.files[file] = data


def emptied(journal, session):
    reports = []
    while entry := journal.earliest(session):
        reports.append(entry.report)
        journal.remove(entry)
    return reports


def test_at_the_bound_progress_goes_first_and_a_result_never(tmp_path):
    journal, file = Journal(tmp_path / "journal.db", max_bytes=10_000), FileRef("f", "image.png")
    result = Report(Lease(1, 1), Finished("completed", "r" * 3000))
    notice = Report(Lease(2, 1), Remark("n" * 2000))
    journal.add(result)
    journal.add(notice)
    journal.add_file(file, b"f" * 2000)
    journal.add(Report(Lease(3, 1), Working(), activity=Activity(words="w" * 3000)))
    assert (set(journal.leases()), bool(journal.file(file))) == ({Lease(1, 1), Lease(2, 1)}, True)

    journal.add(huge := Report(Lease(1, 2), Finished("completed", "h" * 20_000)))
    journal.close()
    journal = Journal(tmp_path / "journal.db", max_bytes=10_000)
    assert (emptied(journal, 1), journal.leases(), journal.file(file)) == ([result, huge], [], None)


def test_waiting_progress_becomes_one_report_with_every_step(tmp_path):
    journal = Journal(tmp_path / "journal.db")
    for number in range(3):
        journal.add(
            Report(Lease(1, 1), Working(), activity=Activity(number, ((number, f"step {number}"),), (), "so far"))
        )
    (report,) = emptied(journal, 1)
    assert report.activity == Activity(0, ((0, "step 0"), (1, "step 1"), (2, "step 2")), (), "so far")


def test_a_result_too_big_for_a_call_is_cut_and_says_so(tmp_path):
    journal = Journal(tmp_path / "journal.db")
    journal.add(Report(Lease(1, 1), Finished("completed", "\1" * 2_000_000)))
    (report,) = emptied(journal, 1)
    assert len(http.encode(report)) < http.MAX_CALL_BYTES
    assert report.event.answer.endswith("(Cut here. The session has all of it.)")


async def test_everything_in_a_journal_of_the_last_release_reaches_the_hub(tmp_path):
    journal = Journal(shutil.copy(JOURNAL_OF_THE_RELEASE, tmp_path / "journal.db"))
    hub = RecordingHub()
    await BufferedHub(hub, journal).flush()
    assert hub.reports == [
        Report(Lease(1, 3), event, "A note.", sequence, ACTIVITY_OF_THE_RELEASE)
        for sequence, event in enumerate(EVENTS_OF_THE_RELEASE)
    ]
    assert hub.files == {FileRef("f1", "image.png"): b"\x89PNG\0"}
    assert journal.leases() == []
