"""An ACP agent with the faults that real ones are reported to have: `acp_agent.py STORE TRAIT...`.

    load, list      it can do these
    forgetful       it answers an unknown id with an empty session
    late            it replays after its answer to the load
    future          it speaks another version

A session is stored at its first turn. Its mode is replayed, but not restored.
It asks for a login while a file like STORE, but ending `.out`, exists.
"""

import json
import sys
import threading
import uuid
from pathlib import Path

store, traits = Path(sys.argv[1]), sys.argv[2:]
sessions = json.loads(store.read_text()) if store.exists() else {}
modes = {}


class Refusal(Exception):
    pass


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def update(session, kind, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind} | fields})


def speak(session, who, text):
    update(session, f"{who}_message_chunk", content={"type": "text", "text": text})


def ask(method, **params):
    send(id="asked", method=method, params=params)
    return json.loads(sys.stdin.readline())


def replay(name, session):
    for prompt, answer in session["turns"]:
        speak(name, "user", prompt)
        speak(name, "agent", answer)
    update(name, "current_mode_update", currentModeId=session["mode"])


def load(sessionId, cwd, mcpServers):
    if sessionId not in sessions and "forgetful" not in traits:
        raise Refusal(-32603, "Internal error")
    session = sessions.setdefault(sessionId, {"cwd": cwd, "turns": [], "mode": "build"})
    if "late" in traits:
        threading.Timer(0.02, replay, [sessionId, session]).start()
    else:
        replay(sessionId, session)
    return {"modes": {"currentModeId": "build", "availableModes": []}}


def new(cwd, mcpServers):
    sessions[session := str(uuid.uuid4())] = {"cwd": cwd, "turns": []}
    return {"sessionId": session, "modes": {"currentModeId": "build", "availableModes": []}}


def prompt(sessionId, prompt):
    session, text, mode = sessions[sessionId], prompt[0]["text"], modes.get(sessionId, "build")
    update(sessionId, "an_update_of_its_own")
    answer = f"turn {len(session['turns']) + 1} in {mode} mode in {Path.cwd().name}"
    if "approval" in text:
        options = [{"optionId": "reject", "kind": "allow_once"}, {"optionId": "2", "kind": "reject_once"}]
        call = {"toolCallId": "1", "kind": "edit", "title": "notes.txt"}
        answer = json.dumps(ask("session/request_permission", sessionId=sessionId, toolCall=call, options=options))
    if "file" in text:
        answer = json.dumps(ask("fs/read_text_file", sessionId=sessionId, path=str(store)))
    session["turns"].append([text, answer])
    session["mode"] = mode
    store.write_text(json.dumps(sessions))
    if "crash" in text:
        sys.exit(1)
    for piece in (answer[:3], answer[3:]):
        speak(sessionId, "agent", piece)
    return {"stopReason": "max_tokens" if "endless" in text else "end_turn"}


def list_page(cursor="0"):
    listed = [{"sessionId": name, "cwd": each["cwd"], "title": each["turns"][0][0]} for name, each in sessions.items()]
    at = int(cursor)
    return {"sessions": listed[at : at + 1]} | ({"nextCursor": str(at + 1)} if listed[at + 1 :] else {})


def initialize(**_):
    abilities = {"loadSession": "load" in traits, "sessionCapabilities": {"list": {}} if "list" in traits else {}}
    return {"protocolVersion": 2 if "future" in traits else 1, "agentCapabilities": abilities}


METHODS = {
    "initialize": initialize,
    "session/list": list_page,
    "session/load": load,
    "session/new": new,
    "session/prompt": prompt,
    "session/set_mode": lambda sessionId, modeId: modes.update({sessionId: modeId}),
}

print("A banner that is not JSON.", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    try:
        if request["method"] == "session/load" and store.with_suffix(".out").exists():
            raise Refusal(-32000, "Authentication required")
        if "id" in request:
            send(id=request["id"], result=METHODS[request["method"]](**request["params"]))
    except Refusal as refusal:
        send(id=request["id"], error={"code": refusal.args[0], "message": refusal.args[1]})
