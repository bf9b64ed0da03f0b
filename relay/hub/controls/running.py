"""Running a person's control for each agent that it is for, and what the receipt says of that."""

from collections.abc import Callable
from dataclasses import replace

from relay.errors import RelayError, UsageError
from relay.hub.controls import registry, targets
from relay.hub.controls.registry import CONTROLS, Call
from relay.hub.core import access, notices
from relay.hub.core.access import NotAllowed
from relay.hub.queue import receipts
from relay.hub.queue.receipts import Verdict
from relay.store.tables import Binding, ReceiptKind


def for_a_person(call: Call, here: list[Binding], called: list[Binding], word: str) -> tuple[str, str, Verdict]:
    """Its label, its answer and its verdict. Each binding that it is for takes the place of the call's."""
    try:
        meant, args, named = (called, call.args, True) if called else targets.resolve(call, here, word)
    except UsageError as error:
        return notices.NOBODYS_LABEL, str(error), Verdict(ReceiptKind.CONTROL, f"{receipts.DID_NOTHING}: {error}")

    def run(binding: Binding) -> tuple[str, Verdict]:
        if not (role := access.role_of(call.tx, call.policy, binding, call.actor)):
            return notices.no_access(binding), Verdict(ReceiptKind.REFUSED, receipts.NO_ACCESS)
        own = replace(call, binding=binding, role=role, args=args, named=named)
        return attempt(lambda: registry.run(own, word, answer_is_public=bool(call.message)), word, role)

    outcomes = list(map(run, meant[:1] if word == "decide" else meant))
    if not outcomes[1:]:
        is_for_all = here[1:] and not named and word in CONTROLS and CONTROLS[word].whole_channel
        return notices.NOBODYS_LABEL if is_for_all else meant[0].name, *outcomes[0]
    said = [f"**{each.name}**: {answer}" for each, (answer, _) in zip(meant, outcomes, strict=True) if answer]
    verdict = next((verdict for _, verdict in outcomes if verdict.kind is ReceiptKind.CONTROL), outcomes[0][1])
    return notices.NOBODYS_LABEL, notices.paragraphs(*said), verdict


def attempt(act: Callable[[], str], word: str, role: str = "person") -> tuple[str, Verdict]:
    try:
        return act(), Verdict(ReceiptKind.CONTROL, word)
    except NotAllowed as refusal:
        return str(refusal), Verdict(ReceiptKind.REFUSED, f"a {role} may not use {word} that way")
    except RelayError as error:
        return str(error), Verdict(ReceiptKind.CONTROL, f"{receipts.DID_NOTHING}: {error}")
