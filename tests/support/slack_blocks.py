"""Shows Slack's blocks as the text that a person would read."""


def shown(node, names):
    """Return the text of a message, a view or a block. Code keeps its backticks, and other styles are dropped."""

    def each_of(children):
        return [shown(child, names) for child in children]

    match node.get("type"):
        case "text" | "plain_text" | "mrkdwn" | "markdown":
            return f"`{node['text']}`" if node.get("style", {}).get("code") else node["text"]
        case "user":
            return f"@{names.get(node['user_id'], node['user_id'])}"
        case "channel":
            return f"#{names.get(node['channel_id'], node['channel_id'])}"
        case "link":
            return f"{node['text']} ({node['url']})" if "text" in node else node["url"]
        case "button":
            return f"[{node['text']['text']}]"
        case "header" | "section":
            return shown(node["text"], names)
        case "input":
            return f"{node['label']['text']}: [{node['element'].get('initial_value', '')}]"
        case "rich_text_section" | "rich_text_quote":
            return "".join(each_of(node["elements"])).removesuffix("\n")
        case "rich_text_preformatted":
            return "\n".join(["```", *each_of(node["elements"]), "```"])
        case "rich_text_list":
            items = enumerate(each_of(node["elements"]), node.get("offset", 0) + 1)
            lines = [f"{number}. {item}" if node["style"] == "ordered" else f"• {item}" for number, item in items]
            return "\n".join("  " * node.get("indent", 0) + line for line in lines)
        case "actions" | "context":
            return " ".join(each_of(node["elements"]))
        case "rich_text":
            return "\n".join(each_of(node["elements"]))
    title = [node["title"]] if "title" in node else []
    return "\n".join(each_of([*title, *(node.get("blocks") or ())])) or node["text"]
