"""A GitHub App: the manifest that creates it, and its tokens, each good for one repo and one hour."""

import json
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Any

from github import Auth

from evenkeel.forge.api import ForgeApi
from evenkeel.forge.interface import ForgeError
from evenkeel.forge.location import Location
from evenkeel.forge.replies import EVENTS
from evenkeel.model.config.forge import web_address
from evenkeel.model.errors import BadInput

PERMISSIONS = {
    "contents": "write",
    "issues": "write",
    "members": "read",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
    "statuses": "write",
}
RENEW_BEFORE = timedelta(minutes=30)
"""A job is given one token and cannot renew it, so no job may take longer than this."""


class InstallationToken:
    """Call it for a token that is still good."""

    def __init__(self, location: Location, app_id: str, private_key: str) -> None:
        from jwt import PyJWTError

        app = Auth.AppAuth(app_id, private_key)
        try:
            app.create_jwt()
        except (PyJWTError, ValueError, TypeError, AttributeError):
            raise BadInput("The GitHub App's private key is not an RSA private key in PEM form.") from None
        self._api, self._repo = ForgeApi(location.api, app.create_jwt), location.repo
        self._token, self._expires = "", datetime.now(UTC)

    def __call__(self) -> str:
        if datetime.now(UTC) + RENEW_BEFORE >= self._expires:
            # Looked up every time: an App that is installed again has a new installation.
            installation = self._api.get_or_none(f"/repos/{self._repo}/installation")
            if not installation:
                raise ForgeError(f"The GitHub App is not installed on {self._repo}.", 404)
            path = f"/app/installations/{installation['id']}/access_tokens"
            grant = self._api.write("POST", path, {"repositories": [self._repo.partition("/")[2]]})
            self._token, self._expires = grant["token"], datetime.fromisoformat(grant["expires_at"])
        return self._token


def app_manifest(owner: str, public_url: str) -> dict[str, Any]:
    return {
        "name": f"evenkeel-{owner}"[:34],
        "description": "Rebalances a Kubernetes fleet with one proven pull request.",
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook"},
        "redirect_url": f"{public_url}/healthz",
        "public": False,
        "default_permissions": PERMISSIONS,
        "default_events": list(EVENTS),
    }


def creation_page(location: Location, public_url: str) -> str:
    """GitHub takes a manifest only as a form that a signed-in browser posts."""
    if location.kind != "github":
        raise BadInput("--manifest is for GitHub. Gitea needs only a token and a webhook.")
    try:
        address = web_address(public_url)
    except ValueError as error:
        raise BadInput(f"--manifest {error}.") from None
    owner, server = location.repo.partition("/")[0], escape(location.server)
    manifest = escape(json.dumps(app_manifest(owner, address), indent=2))
    return f"""<!doctype html>
<meta charset="utf-8">
<title>Create the evenkeel App</title>
<form method="post" action="{server}/organizations/{owner}/settings/apps/new">
  <p><textarea name="manifest" rows="28" cols="80">{manifest}</textarea></p>
  <button>Create it in the organisation {owner}</button>
  <button formaction="{server}/settings/apps/new">Create it in my own account</button>
</form>"""
