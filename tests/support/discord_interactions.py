"""The loopback Discord's commands, buttons and forms: how people use them, and how the bot may respond."""

import time

from tests.support import discord_objects as objects
from tests.support.discord_errors import INVALID_BODY, UNKNOWN_WEBHOOK, DiscordError
from tests.support.discord_objects import APPLICATION, BOT, DEV, GUILD, OWNER
from tests.support.loopback import until

PRIVATE = 1 << 6
_COMMAND, _CLICK, _AUTOCOMPLETE, _FORM_SENT = 2, 3, 4, 5
_ANSWER, _ANSWER_LATER, _NO_ANSWER, _CHOICES, _MODAL = 4, 5, 6, 8, 9
_RESPONSES = {
    _COMMAND: (_ANSWER, _ANSWER_LATER, _MODAL),
    _CLICK: (_ANSWER, _ANSWER_LATER, _NO_ANSWER, _MODAL),
    _AUTOCOMPLETE: (_CHOICES,),
    _FORM_SENT: (_ANSWER, _ANSWER_LATER, _NO_ANSWER),
}


def buttons_of(post):
    return {button["label"]: button for row in post["components"] for button in row["components"]}


def _without_blanks(value):
    if isinstance(value, dict):
        return {name: _without_blanks(each) for name, each in value.items() if each}
    return [_without_blanks(each) for each in value] if isinstance(value, list) else value


class Interactions:
    """A part of `DiscordApi`. Unless it says otherwise, a person's action returns its private answer, or "" if none."""

    # What people do

    def interact(self, kind, data, user, channel, age=0, message=None):
        """Send an interaction, and return the record in which its responses will appear."""
        token, where = f"{objects.SECRET}-{self.new_id()}", self.channels[channel]
        record = {"at": time.time() - age, "kind": kind, "user": user, "channel": channel, "message": message}
        record |= {"acknowledged": False, "is_answered": False, "answers": [], "form": None, "choices": None}
        self.interactions[token] = record
        who = {"member": objects.member(self.users[user]), "guild_id": GUILD}
        event = {"id": self.new_id(time.time() - age), "application_id": APPLICATION, "token": token, "type": kind}
        event |= {"data": data, "channel_id": channel, "channel": where} | ({"message": message} if message else {})
        self.dispatch("INTERACTION_CREATE", event | (who if "guild_id" in where else {"user": self.users[user]}))
        return record

    async def answer_to(self, interaction):
        await until(lambda: interaction["is_answered"], what="a response to the interaction")
        return next(iter(interaction["answers"]), "")

    async def _slash_data(self, text, *, is_typing=False):
        """Return a use of the slash command, in a form that the registered command allows."""
        word, _, argument = text.partition(" ")
        registered = await until(lambda: self.commands.get("agent"))
        by_name = {each["name"]: each for each in registered["options"]}
        values = [argument] if word in by_name else [word, argument]
        if is_typing and word == "more":
            values = [argument]
        name = word if word in by_name else "more"
        given = list(zip(by_name[name].get("options", ()), values, strict=False))
        assert not any(values[len(given) :])
        options = [{"type": 3, "name": each["name"], "value": value} for each, value in given if value or is_typing]
        if is_typing:
            assert given[-1][0].get("autocomplete"), "Discord asks only about an option that has `autocomplete`"
            options[-1]["focused"] = True
        return {"name": "agent", "type": 1, "options": [{"type": 1, "name": name, "options": options[::-1]}]}

    async def send_slash(self, text, user=OWNER, channel=DEV, age=0):
        """Send a slash command without waiting for its answer."""
        return self.interact(_COMMAND, await self._slash_data(text), user, channel, age)

    async def slash(self, text, user=OWNER, channel=DEV):
        """Use the slash command. A control that has no subcommand goes under `more`."""
        return await self.answer_to(await self.send_slash(text, user, channel))

    async def autocomplete(self, text, user=OWNER, channel=DEV):
        """Type the beginning of a slash command, such as "model gp" or "more dec". Return each label's value."""
        interaction = self.interact(_AUTOCOMPLETE, await self._slash_data(text, is_typing=True), user, channel)
        await self.answer_to(interaction)
        return {choice["name"]: choice["value"] for choice in interaction["choices"]}

    def send_click(self, post, button, user=OWNER, age=0):
        """Click without waiting for the answer."""
        custom_id = (buttons_of(post)[button] if isinstance(button, str) else button)["custom_id"]
        return self.interact(_CLICK, {"component_type": 2, "custom_id": custom_id}, user, post["channel_id"], age, post)

    async def click(self, post, button, user=OWNER):
        """Click under a post or private notice. `button` is a label, or a button that the post once had."""
        return await self.answer_to(self.send_click(post, button, user))

    async def open_form(self, post, button, user=OWNER):
        """Click a button that opens a form, and return the form."""
        return await self._form_of(self.send_click(post, button, user))

    async def ask_the_agent(self, said, user=OWNER):
        """Use the message command. Return the form that it opens, or else its private answer."""
        command = await until(lambda: self.commands.get("Ask the agent"))
        data = {"name": command["name"], "type": command["type"], "target_id": said.id}
        data["resolved"] = {"messages": {said.id: said.raw}}
        interaction = self.interact(_COMMAND, data, user, said.raw["channel_id"])
        return await self.answer_to(interaction) or await self._form_of(interaction)

    async def _form_of(self, interaction):
        answer = await self.answer_to(interaction)
        modal = interaction["form"]
        assert modal, f"No form opened. The answer was {answer!r}."
        (label,) = modal["components"]
        shown = {"title": modal["title"], "label": label["label"], "initial": label["component"].get("value", "")}
        return shown | {"opened_by": interaction}

    def send_form(self, form, text, age=0):
        """Send a form without waiting for the answer."""
        opener = form["opened_by"]
        field = {"type": 4, "custom_id": opener["form"]["components"][0]["component"]["custom_id"], "value": text}
        data = {"custom_id": opener["form"]["custom_id"], "components": [{"type": 18, "component": field}]}
        return self.interact(_FORM_SENT, data, opener["user"], opener["channel"], age, opener["message"])

    async def submit_form(self, form, text):
        """Fill in a form, which has a `title`, a `label` and an `initial` text, and send it."""
        return await self.answer_to(self.send_form(form, text))

    def private_notices(self, user):
        """Return the bot's direct messages and private answers to a person. `click` and `buttons_of` take each."""
        notices = self.posts(f"4{user}") + self.private_answers[user]
        return sorted(notices, key=lambda each: int(each["id"]))

    # What the bot does

    def _commands(self, arguments):
        return list(self.commands.values())

    def _create_command(self, arguments):
        subcommands = arguments.get("options", ())
        options = [option for each in subcommands for option in each.get("options", ())]
        broken = {
            "over 25 subcommands": len(subcommands) > 25,
            "over 25 choices": any(len(each.get("choices", ())) > 25 for each in options),
            "choices with autocomplete": any(each.get("choices") and each.get("autocomplete") for each in options),
            "a message command with a description": arguments["type"] == 3 and arguments.get("description"),
        }
        self._refuse_if(broken)
        written = _without_blanks({name: arguments.get(name) for name in ("type", "name", "description", "options")})
        own = {"id": self.new_id(), "version": "1", "application_id": APPLICATION, "default_member_permissions": None}
        self.commands[written["name"]] = {"description": ""} | written | own
        return self.commands[written["name"]]

    def _callback(self, arguments):
        interaction, kind, data = self.interactions[arguments["token"]], arguments["type"], arguments.get("data", {})
        if time.time() - interaction["at"] > 3:
            raise DiscordError(404, 10062, "Unknown interaction")
        if interaction["acknowledged"]:
            raise DiscordError(400, 40060, "Interaction has already been acknowledged")
        is_about_no_message = kind == _NO_ANSWER and not interaction["message"]
        self._refuse_if({"a wrong response": kind not in _RESPONSES[interaction["kind"]] or is_about_no_message})
        if kind in (_ANSWER, _ANSWER_LATER) and data.get("flags") != PRIVATE:
            self.violations.append("an answer was not private")
        if kind == _ANSWER:
            self._show_answer(interaction, data)
        elif kind == _MODAL:
            (label,) = data["components"]
            longest_id = max(len(data["custom_id"]), len(label["component"]["custom_id"]))
            self._refuse_if({"a long form": longest_id > 100 or max(len(data["title"]), len(label["label"])) > 45})
            interaction["form"] = data
        elif kind == _CHOICES:
            is_sized = all(1 <= len(text) <= 100 for choice in data["choices"] for text in choice.values())
            self._refuse_if({"a wrong choice": len(data["choices"]) > 25 or not is_sized})
            interaction["choices"] = data["choices"]
        interaction.update(acknowledged=True, is_answered=kind != _ANSWER_LATER)

    def _acknowledged(self, arguments):
        if not (interaction := self.interactions[arguments["token"]])["acknowledged"]:
            raise UNKNOWN_WEBHOOK
        return interaction

    def _follow_up(self, arguments):
        if arguments.get("flags") != PRIVATE:
            self.violations.append("an answer was not private")
        return self._show_answer(self._acknowledged(arguments), arguments)

    def _edit_answer(self, arguments):
        return self._show_answer(self._acknowledged(arguments), arguments)

    def _delete_answer(self, arguments):
        self._acknowledged(arguments)["is_answered"] = True

    def _show_answer(self, interaction, body):
        self._check_content(body)
        if not body["content"].strip():
            raise INVALID_BODY
        message = objects.message(self.new_id(), interaction["channel"], self.users[BOT], body["content"])
        message |= {"flags": PRIVATE, "components": objects.components(body.get("components"))}
        self.private_answers[interaction["user"]].append(message)
        interaction["answers"].append(body["content"])
        interaction["is_answered"] = True
        return message
