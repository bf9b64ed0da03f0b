"""Every route of the page and every push, with every role. The routes come from the application itself."""

import contextlib
import re
from unittest import mock

import aiohttp
import pytest

from relay.common.urls import API_PREFIX, HOOKS_PREFIX, MCP_PATH
from relay.protocol import http
from relay.room.viewers import Role
from relay.web import auth, server
from relay.web.page_api.rooms import SIGNED_OUT
from relay.web.viewers import OPEN_TO_EVERYONE, OPEN_TO_ROLES
from runtimes.base import Ran, Step
from tests.support.needs import ask_for_approval
from tests.support.people import Person, as_person

RANKS = [None, Role.READER, Role.MEMBER, Role.OPERATOR, Role.OWNER]
BOBS_REFUSAL = "Only an operator or the owner may use `pause`"
# A route that needs a body in order to answer with data has one here.
BODIES = {"/api/search/messages": {"words": "classified"}}


@pytest.fixture
async def routes(rig):
    """Serve the rooms `dev` and `classified`, and return each route that takes the page's credentials."""
    (elsewhere := rig.root / "classified-project").mkdir()
    await rig.attach("--name", "helper", "--owner", "room:olga", channel="room:dev")
    await rig.attach(channel="room:classified", session=rig.agent.new_session(elsewhere))
    with mock.patch.object(server.web, "AppRunner", wraps=server.web.AppRunner) as runner:
        await rig.serve()
    found = [(each.method, each.resource.canonical, each.handler) for each in runner.call_args.args[0].router.routes()]
    others = (http.PREFIX, f"{API_PREFIX}/", HOOKS_PREFIX, MCP_PATH, "/page/", auth.SIGN_IN_PATH)
    return [
        each
        for each in found
        if each[0] != "HEAD" and each[1] not in auth.OPEN_PATHS and not each[1].startswith(others)
    ]


async def person_with(rig, role):
    if role is Role.OWNER:
        return Person(rig, "olga")
    return await as_person(rig, "ann", role and "dev", role)


async def fill_the_rooms(rig):
    """Write what a guest may see, and what they may not. `leaks` finds the latter."""
    for room, words in (("dev", "shared words"), ("classified", "classified words")):
        rig.agent.on(words, Step(f"$ echo {words}"), Ran(f"echo {words}", False, words, 0), f"Heard {words}.")
        await rig.console.ask(words, room)
    await (await as_person(rig, "bob", "dev")).ask("/pause")
    assert BOBS_REFUSAL in repr(await Person(rig, "bob").texts())
    rig.agent.terminals.open(next(iter(rig.agent.sessions.values()))).type("classified, at the desk")
    await rig.console.ask("/recap")
    await ask_for_approval(rig, "make classified", room="classified")
    assert "classified, at the desk" in repr(await rig.console.texts())


def leaks(rig, text):
    secrets = ("classified", BOBS_REFUSAL, str(rig.root), rig.console.token, *rig.agent.sessions)
    return [each for each in secrets if each in text]


async def call(person, method, path, credential=None):
    headers = {"Authorization": f"Bearer {credential or person.token}"}
    body = None if method == "GET" else BODIES.get(path, {})
    async with aiohttp.request(method, f"{person.base}{path}", json=body, headers=headers) as answer:
        return answer.status, await answer.text()


@contextlib.asynccontextmanager
async def live(person, **query):
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {person.token}"}) as session,
        session.ws_connect(person.base / "api/live", params=query, timeout=aiohttp.ClientWSTimeout(30)) as socket,
    ):
        yield socket


def filled_in(path, room="dev", number=1):
    return re.sub(r"\{\w+\}", str(number), path.replace("{room}", room).replace("{agent}", "helper"))


async def test_no_route_answers_without_a_credential(rig, routes):
    statuses = {(await call(rig.console, method, filled_in(path), "wrong"))[0] for method, path, _ in routes}

    assert statuses == {401}


async def test_a_route_that_names_a_room_checks_the_role_there(routes):
    assert [path for _, path, handler in routes if "{room}" in path and handler in OPEN_TO_EVERYONE] == []
    assert [path for _, path, handler in routes if "{room}" not in path and handler in OPEN_TO_ROLES] == []


@pytest.mark.parametrize("role", RANKS)
async def test_a_route_is_open_from_its_role_upward(rig, routes, role):
    name = (await person_with(rig, role)).id.removeprefix("room:")
    allowed = set()

    for method, path, handler in routes:
        status, _ = await call(Person(rig, name), method, filled_in(path))  # One of the routes signs a browser out.
        needed = OPEN_TO_ROLES.get(handler)
        is_open = handler in OPEN_TO_EVERYONE or bool(needed and RANKS.index(role) >= RANKS.index(needed))
        assert (status != 403, status < 500) == (is_open, True), (method, path, status)
        allowed |= {f"{method} {path}"} if is_open else set()

    assert not allowed & {"GET /api/overview", "GET /api/audit", "GET /api/sessions", "GET /api/streams"}
    assert not allowed & {"POST /api/bindings", "POST /api/grants", "POST /api/people/invite", "GET /metrics"}
    assert ("GET /api/rooms/{room}/messages" in allowed) == (role is not None)
    assert ("POST /api/rooms/{room}/messages" in allowed) == (role not in (None, Role.READER))


async def test_another_room_is_refused_like_one_that_does_not_exist(rig, routes):
    owner = await person_with(rig, Role.OWNER)

    for method, path, _ in routes:
        if "{room}" in path:
            other, missing = [await call(owner, method, filled_in(path, room)) for room in ("classified", "none")]
            assert (other[0], other) == (403, missing), path


@pytest.mark.parametrize("role", RANKS)
async def test_no_route_or_push_gives_a_guest_what_is_not_theirs(rig, routes, role):
    await fill_the_rooms(rig)
    guest = await person_with(rig, role)
    ids = range(1, len(rig.query("SELECT 1 FROM roommessage")) + 1)
    everything = ""

    for method, path, _ in routes:
        if method == "GET" or path in BODIES:
            for each in {filled_in(path, number=number) for number in ids}:
                _, text = await call(guest, method, each)
                assert leaks(rig, text) == [], (each, text)
                everything += text
    async with live(guest, cursor=0) as socket:
        pushed = await socket.receive_str()

    assert leaks(rig, pushed) == []
    assert ["Heard shared words." in each for each in (everything, pushed)] == [role is not None] * 2


async def test_an_admin_is_pushed_every_room_but_not_other_peoples_private_notices(rig, routes):
    await fill_the_rooms(rig)
    private = rig.query("SELECT id FROM roommessage WHERE only_for = 'room:bob'")

    async with live(rig.console, cursor=0) as socket:
        pushed = await socket.receive_json()

    assert [room["name"] for room in pushed["rooms"]] == ["classified", "dev"]
    assert len(pushed["messages"]) == len(rig.query("SELECT 1 FROM roommessage")) - len(private)
    assert private


async def test_a_revoked_grant_ends_the_rooms_pushes_on_an_open_socket(rig, routes):
    ann = await as_person(rig, "ann", "dev", "reader")
    async with live(ann) as socket:
        assert (await socket.receive_json())["rooms"]
        await rig.relay("revoke", "room:dev", "ann")
        while (await socket.receive_json())["rooms"]:
            pass
        await rig.console.ask("later words")
        await rig.relay("devices", "revoke", ann.device)

        # `close_code` would be lost if the relay closed the connection before this client had answered.
        while (received := await socket.receive()).type is aiohttp.WSMsgType.TEXT:
            assert "later words" not in received.data
        assert received.data == SIGNED_OUT
