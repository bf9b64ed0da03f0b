from relay.bridge.hub_client.journal import Journal
from relay.protocol import http
from relay.protocol.messages import Activity, FileRef, Lease, Remark, Report, Working
from runtimes.base import Finished


def emptied(journal, session):
    reports = []
    while entry := journal.earliest(session):
        reports.append(entry.report)
        journal.remove(entry)
    return reports


def test_at_the_bound_progress_goes_first_and_a_result_never(tmp_path):
    journal, file = Journal(tmp_path / "journal.db", most_bytes=10_000), FileRef("f", "image.png")
    result = Report(Lease(1, 1), Finished("completed", "r" * 3000))
    notice = Report(Lease(2, 1), Remark("n" * 2000))
    journal.add(result)
    journal.add(notice)
    journal.add_file(file, b"f" * 2000)
    journal.add(Report(Lease(3, 1), Working(), activity=Activity(words="w" * 3000)))
    assert (set(journal.leases()), bool(journal.file(file))) == ({Lease(1, 1), Lease(2, 1)}, True)

    journal.add(huge := Report(Lease(1, 2), Finished("completed", "h" * 20_000)))
    journal.close()
    journal = Journal(tmp_path / "journal.db", most_bytes=10_000)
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
