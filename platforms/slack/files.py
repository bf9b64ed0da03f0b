"""Fetching a file that was shared in Slack."""

from urllib.parse import urlsplit

from platforms.base import Attachment, Refused
from platforms.downloads import download
from platforms.settings import is_loopback
from platforms.slack.api import Api

_FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")


async def fetch(api: Api, attachment: Attachment, most_bytes: int) -> bytes:
    # Asked afresh, since an event may hold only a stub of the file.
    file = (await api.call(api.client.files_info(file=attachment.source)))["file"]
    url = file.get("url_private_download") or file.get("url_private") or ""
    where, api_at = urlsplit(url), urlsplit(api.client.base_url)
    at_slack = where.scheme == "https" and where.netloc in _FILE_HOSTS
    if not (at_slack or (is_loopback(api.client.base_url) and where[:2] == api_at[:2])):
        raise Refused("it is not kept by Slack itself")
    data, content_type = await download(url, most_bytes, {"Authorization": f"Bearer {api.client.token}"})
    if content_type == "text/html" and len(data) != file.get("size"):
        raise Refused("Slack sent its login page instead; give the app the scope files:read")
    return data
