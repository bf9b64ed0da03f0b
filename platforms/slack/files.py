"""Downloads the files that people share in Slack, and uploads the bot's."""

from platforms.base import Attachment, Place, Refused, Upload
from platforms.downloads import download
from platforms.slack.api import Api, SlackRefused
from platforms.slack.ids import local

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com", "files-origin.slack-gov.com")
_WHY_NOT_UPLOADED = {
    "file_uploads_disabled": "this Slack workspace does not allow uploads",
    "file_uploads_except_images_disabled": "this Slack workspace allows only images to be uploaded",
    "file_type_not_allowed": "this Slack workspace does not allow that type of file",
    "file_upload_size_restricted": "the file is larger than this Slack workspace allows",
    "storage_limit_reached": "this Slack workspace has no room left for files",
    "missing_scope": "the Slack app may not upload files until it is given the scope files:write",
}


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


async def upload(api: Api, place: Place, file: Upload, comment: str) -> None:
    """Share a file. A refusal is worded for the people in the thread, who will be told of it."""
    request = api.uploader.files_upload_v2(
        channel=local(place.channel),
        thread_ts=place.thread,
        filename=file.name,
        content=file.data,
        initial_comment=comment,
    )
    try:
        await api.call(request)
    except SlackRefused as refusal:
        if refusal.code in _WHY_NOT_UPLOADED:
            raise Refused(_WHY_NOT_UPLOADED[refusal.code]) from None
        raise
