"""Downloads a file that was shared in Slack."""

from urllib.parse import urlsplit

from platforms.base import Attachment, Refused
from platforms.downloads import download
from platforms.settings import is_loopback
from platforms.slack.api import Api

_FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")


async def fetch(api: Api, attachment: Attachment, most_bytes: int) -> bytes:
    """Return the file's bytes. The bot's token goes only to Slack's file hosts, or to a loopback API server."""
    # Ask for the file's details again, since an event may hold only a stub of them.
    file = (await api.call(api.client.files_info(file=attachment.source)))["file"]
    url = file.get("url_private_download") or file.get("url_private") or ""
    file_url, api_url = urlsplit(url), urlsplit(api.client.base_url)
    is_at_slack = file_url.scheme == "https" and file_url.netloc in _FILE_HOSTS
    is_at_api_host = (file_url.scheme, file_url.netloc) == (api_url.scheme, api_url.netloc)
    if not (is_at_slack or (is_at_api_host and is_loopback(api.client.base_url))):
        raise Refused("it is not kept by Slack itself")
    data, content_type = await download(url, most_bytes, {"Authorization": f"Bearer {api.client.token}"})
    if content_type == "text/html" and len(data) != file.get("size"):
        raise Refused("Slack sent its login page instead; give the app the scope files:read")
    return data
