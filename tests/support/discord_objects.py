"""Discord's objects, with every field that its OpenAPI document or discord.py requires."""

from datetime import UTC, datetime

GUILD, BOT, APPLICATION, BOT_ROLE, OTHER_ROLE = "900", "100", "101", "910", "911"
OWNER, MEMBER, STRANGER = "201", "202", "204"
DEV = "301"
TEXT, DIRECT, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 11, 12, 15
SECRET = "interaction-secret"  # begins the token of every interaction and webhook, so that tests can spot a leak
PERMISSIONS = {
    "react": 1 << 6,
    "view": 1 << 10,
    "send": 1 << 11,
    "attach": 1 << 15,
    "history": 1 << 16,
    "webhooks": 1 << 29,
    "start threads": 1 << 35,
    "send in threads": 1 << 38,
    "pin": 1 << 51,
}


def now():
    return datetime.now(UTC).isoformat()


def _nulls(names):
    return dict.fromkeys(names.split())


def user(user_id, name, bot=False):
    fields = {"id": user_id, "username": name.lower(), "global_name": name, "discriminator": "0", "bot": bot}
    return fields | {"public_flags": 0, "flags": 0} | _nulls("avatar primary_guild")


def member(its_user):
    fields = {"user": its_user, "roles": [BOT_ROLE] if its_user["id"] == BOT else [], "joined_at": now(), "flags": 0}
    fields |= {"pending": False, "mute": False, "deaf": False}
    return fields | _nulls("avatar banner communication_disabled_until nick premium_since")


def _role(role_id, name, permissions=0, **more):
    fields = {"id": role_id, "name": name, "permissions": str(permissions), "position": 0, "color": 0, "flags": 0}
    fields |= {"hoist": False, "managed": bool(more), "mentionable": True} | _nulls("icon unicode_emoji")
    return fields | {"colors": {"primary_color": 0} | _nulls("secondary_color tertiary_color")} | more


ROLES = [
    _role(GUILD, "@everyone"),
    _role(BOT_ROLE, "relay", sum(PERMISSIONS.values()), tags={"bot_id": BOT}),
    _role(OTHER_ROLE, "reviewers"),
]


def guild():
    zeros = (
        "system_channel_flags verification_level default_message_notifications mfa_level explicit_content_filter "
        "max_members max_stage_video_channel_users max_video_channel_users premium_tier premium_subscription_count "
        "nsfw_level"
    )
    nulls = (
        "icon description home_header splash discovery_splash banner application_id afk_channel_id system_channel_id "
        "widget_channel_id max_presences vanity_url_code rules_channel_id safety_alerts_channel_id "
        "public_updates_channel_id incidents_data"
    )
    fields = {
        "id": GUILD,
        "name": "Team",
        "owner_id": "1",
        "roles": ROLES,
        "features": [],
        "emojis": [],
        "stickers": [],
    }
    fields |= {"region": "none", "afk_timeout": 300, "preferred_locale": "en-US", "nsfw": False}
    fields |= {"widget_enabled": False, "premium_progress_bar_enabled": False}
    return fields | dict.fromkeys(zeros.split(), 0) | _nulls(nulls)


def application(owner):
    fields = {"id": APPLICATION, "name": "relay", "description": "", "verify_key": "00", "owner": owner}
    fields |= {"flags": 0, "flags_new": "0", "redirect_uris": [], "eligible_oauth2_scopes": []}
    fields |= {"bot_public": False, "bot_require_code_grant": False, "explicit_content_filter": 0}
    fields |= {f"approximate_{what}_count": 1 for what in ("guild", "user_install", "user_authorization")}
    return fields | _nulls("icon type interactions_endpoint_url role_connections_verification_url team")


def channel(channel_id, name, kind=TEXT):
    return {"id": channel_id, "type": kind, "flags": 0, "guild_id": GUILD, "name": name, "position": 0}


def thread(thread_id, parent, name, kind=PUBLIC_THREAD):
    metadata = {"archived": False, "archive_timestamp": now(), "auto_archive_duration": 1440, "locked": False}
    fields = {"id": thread_id, "type": kind, "flags": 0, "guild_id": GUILD, "parent_id": parent, "name": name}
    fields |= {"owner_id": BOT, "message_count": 0, "member_count": 1, "total_message_sent": 0}
    return fields | {"thread_metadata": metadata}


def message(message_id, channel_id, author, content):
    fields = {"id": message_id, "channel_id": channel_id, "author": author, "content": content, "type": 0, "flags": 0}
    fields |= {"timestamp": now(), "edited_timestamp": None, "pinned": False, "mention_everyone": False, "tts": False}
    return fields | {name: [] for name in ("mentions", "mention_roles", "attachments", "embeds", "components")}


def webhook(webhook_id, channel_id, name, application=APPLICATION):
    fields = {"id": webhook_id, "type": 1, "guild_id": GUILD, "channel_id": channel_id, "name": name, "avatar": None}
    return fields | {"application_id": application, "token": f"{SECRET}-of-webhook-{webhook_id}"}


def in_full(component):
    """Return a component of Components V2 with the fields that Discord fills in."""
    full = {"id": 1, "spoiler": False, "accent_color": None} | component
    for name in full.keys() & {"components", "items"}:
        full[name] = list(map(in_full, full[name]))
    return full | ({"accessory": in_full(full["accessory"])} if "accessory" in full else {})


def components(rows):
    return [
        row | {"id": 1, "components": [button | {"id": 2 + at} for at, button in enumerate(row["components"])]}
        for row in rows or ()
    ]
