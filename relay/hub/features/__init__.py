"""The features, one package each, and the lists through which they join in a command's life.

The dispatcher calls the entries of each list in order, in the transaction that it is already in. Features do not
import each other. To add one, make its package and add its functions here.
"""

from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any

from relay.hub.core.access import Policy
from relay.hub.core.open_cards import OpenCard
from relay.hub.core.sections import Section
from relay.hub.features.budgets import controls as budget_controls
from relay.hub.features.budgets import enforcing as budgets
from relay.hub.features.images import controls as images
from relay.hub.features.jobs import controls as job_controls
from relay.hub.features.jobs import turns as jobs
from relay.hub.features.models import choices as models
from relay.hub.features.models import controls as model_controls
from relay.hub.features.models import profile_control
from relay.hub.features.muted_threads import controls as muted_threads
from relay.hub.features.notes import delivery as notes
from relay.hub.features.permissions import allowances
from relay.hub.features.permissions import controls as permission_controls
from relay.hub.features.permissions import turns as permissions
from relay.hub.features.project_files import controls as file_controls
from relay.hub.features.project_files import unchecked_files
from relay.hub.features.project_summary import controls as project_summary
from relay.hub.features.review import controls as review_controls
from relay.hub.features.review import summaries
from relay.hub.features.schedules import controls as schedule_controls
from relay.hub.features.schedules import managing as schedules
from relay.hub.features.schedules import turns as scheduled_turns
from relay.hub.features.ship import controls as ship_controls
from relay.hub.features.ship import records as shipments
from relay.hub.features.ship import results as ship_results
from relay.hub.features.skills import controls as skill_controls
from relay.hub.features.skills import runs as skills
from relay.hub.features.start import controls as start_controls
from relay.hub.features.status_card import controls as status_card_controls
from relay.hub.features.steering import controls as steering_controls
from relay.hub.features.teams import brakes, briefing, hand_offs
from relay.hub.features.teams import controls as team_controls
from relay.hub.features.terminal import continuing, following, mirroring, muting, overview, recaps, switching, take_over
from relay.hub.features.triggers import controls as trigger_controls
from relay.hub.features.triggers import managing as triggers
from relay.hub.features.triggers import running as triggered_turns
from relay.hub.features.undo import cards as undo_cards
from relay.hub.features.undo import controls as undo_controls
from relay.hub.features.undo import records as undos
from relay.hub.features.undo import results as undo_results
from relay.hub.features.undo import telling as undo_notes
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol import review, ship, tasks, undo
from relay.protocol.messages import Activity, Asked, Order, Report
from relay.store.database import Transaction
from relay.store.queries import awaited_replies, pastes, platform_records
from relay.store.tables import Binding, Command
from runtimes.base import Finished

# Every control that one of these modules declares with `relay.hub.control_kit` can be used in chat.
CONTROL_MODULES: list[ModuleType] = [
    budget_controls,
    file_controls,
    images,
    job_controls,
    mirroring,
    model_controls,
    muted_threads,
    muting,
    overview,
    permission_controls,
    profile_control,
    project_summary,
    recaps,
    review_controls,
    schedule_controls,
    ship_controls,
    skill_controls,
    start_controls,
    status_card_controls,
    steering_controls,
    switching,
    take_over,
    team_controls,
    trigger_controls,
    undo_controls,
]

# Called when a bridge has answered a control's call, unless the task failed. It returns the text to post, if any.
CALL_RESULTS: dict[type, Callable[[FinishedCall[Any]], str]] = {
    tasks.CheckWatch: mirroring.after_check,
    tasks.ContinueSession: continuing.after_continue,
    tasks.CreateSession: start_controls.after_create,
    tasks.Fork: take_over.after_fork,
    tasks.GetFile: file_controls.after_get,
    tasks.ListAllSessions: overview.after_listing,
    tasks.ListModels: model_controls.after_listing,
    tasks.ListModes: permission_controls.after_listing,
    tasks.ListSessions: switching.after_listing,
    tasks.ListSkills: skill_controls.after_listing,
    tasks.Recap: recaps.after_recap,
    tasks.Steer: steering_controls.after_steer,
    tasks.Switch: switching.after_switch,
    tasks.TakeOver: take_over.after_take_over,
    review.Diff: review_controls.after_diff,
    ship.PreviewShipment: ship_results.after_preview,
    ship.Ship: ship_results.after_ship,
    undo.PreviewUndo: undo_results.after_preview,
    undo.Undo: undo_results.after_undo,
}

# Called with the channel and the thread of a reply that does not mention the bot. If an entry returns a reason, the
# reply is no prompt, and `relay why` gives that reason.
WHY_UNHEARD: list[Callable[[Transaction, str, str], str | None]] = [
    muted_threads.why_unheard,
]

# Called with the agents, the channel and the thread of a reply such as "yes", which may be meant for such a card.
OPEN_CARDS: list[Callable[[Transaction, Sequence[Binding], str, str | None], list[OpenCard]]] = [
    shipments.open_cards,
    undo_cards.open_cards,
]

# Called when a queued command is next in line. To keep it from running, hold or cancel it: later entries are then
# not called. A command that goes back to the queue comes here again.
BEFORE_CLAIM: list[Callable[[Transaction, Policy, Command], None]] = [
    permissions.cancel_if_impossible,
    scheduled_turns.cancel_without_access,
    triggered_turns.cancel_without_access,
    budgets.hold_if_used_up,
    brakes.hold_or_count,
]

# Called with the person who asks to run a held or ended command, just before it is queued again. It may refuse.
BEFORE_RETRY: list[Callable[[Transaction, Policy, Command, str], None]] = [
    budgets.let_through,
]

# Called when a command is handed to its bridge. Each entry returns the order with its own settings added.
ADJUST_ORDER: list[Callable[[Transaction, Command, Order], Order]] = [
    models.add_to_order,
    skills.add_to_order,
    jobs.add_to_order,
    scheduled_turns.add_to_order,
    brakes.add_to_order,
]

# Called when a command starts. The sections follow the message in the prompt.
PROMPT_SECTIONS: list[Callable[[Transaction, Policy, Command], Iterable[Section]]] = [
    permissions.sections,
    project_summary.sections,
    briefing.sections,
    notes.sections,
    jobs.sections,
    images.sections,
    scheduled_turns.sections,
    undo_notes.sections,
]

# Called with a request before its card is posted. If an entry returns True, the request is allowed once, with no card.
ALLOWS_REQUEST: list[Callable[[Transaction, Policy, Command, Asked], bool]] = [
    allowances.answer,
]

# Called with every report about a running command, including the one that ends it.
ON_REPORT: list[Callable[[Transaction, Policy, Command, Report], None]] = [
    jobs.record_report,
    budgets.review_report,
]

# Called with a finished turn's result before it is stored. Each entry returns the result, and may make it a failure.
CHECK_RESULT: list[Callable[[Transaction, Command, Finished], Finished]] = [
    jobs.check_result,
    images.check_result,
    scheduled_turns.open_thread_for_a_report,
]

# Called when a turn has completed. If an entry returns True, the answer is stored but not posted.
KEEPS_QUIET: list[Callable[[Transaction, Command], bool]] = [
    scheduled_turns.keeps_quiet,
]

# Called when a bridge has reported the end of a turn, in the transaction that stores and posts its outcome. The command
# is completed, failed, interrupted or uncertain.
AFTER_TURN: list[Callable[[Transaction, Policy, Command, Activity], None]] = [
    summaries.post_unless_in_progress_message,
    brakes.count_progress,
    briefing.mark_as_read,
    notes.acknowledge,
    undo_notes.mark_as_told,
    hand_offs.follow,
    scheduled_turns.count_failures,
    scheduled_turns.end_unseen_session,
]

# Called when a backup has been restored. Each entry stops whatever of its own could run by itself.
AFTER_RESTORE: list[Callable[[Transaction], None]] = [
    schedules.pause_all_after_restore,
    triggers.pause_all_after_restore,
    budgets.forget_holds,
]

# Called every hour. Each entry deletes its rows that were made before the given time, which `retention.text` sets.
PRUNE: list[Callable[[Transaction, float], None]] = [
    allowances.prune,
    awaited_replies.prune,
    following.prune,
    muted_threads.prune,
    overview.prune,
    pastes.prune,
    platform_records.prune,
    shipments.prune,
    unchecked_files.prune,
    undos.prune,
]
