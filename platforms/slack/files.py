"""Downloads a file that was shared in Slack."""

from platforms.base import Attachment, Refused
from platforms.downloads import download
from platforms.slack.api import Api

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com", "files-origin.slack-gov.com")


async def fetch(api: Api, attachment: Attachment, most_bytes: int) -> bytes:
    """Return the file's bytes. The bot's token goes only to Slack's file hosts, or to a loopback API server."""
    # Ask for the file's details again, since an event may hold only a stub of them.
    file = (await api.call(api.client.files_info(file=attachment.source)))["file"]
    url = file.get("url_private_download") or file.get("url_private") or ""
    if not api.is_at(url, _FILE_HOSTS):
        raise Refused("it is not kept by Slack itself")
    headers = {"Authorization": f"Bearer {api.client.token}"}
    # On Enterprise Grid the address redirects to another of Slack's hosts, which needs the token too.
    data, content_type = await download(url, most_bytes, headers, lambda target: api.is_at(target, _FILE_HOSTS))
    if content_type == "text/html" and len(data) != file.get("size"):
        raise Refused("Slack sent its login page instead; give the app the scope files:read")
    return data
