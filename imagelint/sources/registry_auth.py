"""Answers a registry's challenge, with a password or with a token from its token service."""

import json
import re
import threading
from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import urlencode

import requests

from imagelint.errors import InputError
from imagelint.regex import regex
from imagelint.sources.absent import Absent
from imagelint.sources.credentials import Credentials, Login, find_login
from imagelint.sources.reference import DOCKER_HUB, Reference
from imagelint.sources.registry_http import Transport, host_of, read_body

MAX_TOKEN_ANSWER_BYTES = 1 << 20

_WORD = r"[\w!#$%&'*+.^`|~-]+"
_CHALLENGE_PART = regex(rf'({_WORD})(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')


def parse_challenges(header: str) -> dict[str, dict[str, str]]:
    """The parameters of each scheme that a WWW-Authenticate header offers, with all names in lower case."""
    challenges: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for part in _CHALLENGE_PART.finditer(header):
        name, quoted, bare = part.groups()
        if quoted is None and bare is None:
            parameters = challenges.setdefault(name.lower(), {})
        else:
            parameters.setdefault(name.lower(), bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted))
    return challenges


class Authorizer:
    """Holds the Authorization header for one repository, and renews it for all threads at once."""

    def __init__(self, reference: Reference, transport: Transport) -> None:
        self._reference = reference
        self._transport = transport
        self._lock = threading.Lock()
        self._secrets: set[str] = set()
        self.headers: Mapping[str, str] = {}

    @cached_property
    def _login(self) -> Login:
        return find_login(self._reference)

    def renew(self, challenge: str, refused: Mapping[str, str]) -> bool:
        """Whether there is now something other than `refused` to try."""
        with self._lock:
            if self.headers is not refused:
                return True
            challenges, credentials = parse_challenges(challenge), self._login.credentials
            if "bearer" in challenges:
                self.headers = self._authorization("Bearer", self._fetch_token(challenges["bearer"], credentials))
            elif "basic" in challenges and credentials and not refused:
                self.headers = self._basic(credentials)
            return self.headers is not refused

    def without_secrets(self, text: str) -> str:
        """For what a server says, which may quote what it was sent."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def refusal(self, detail: str, *, of_password: bool) -> Absent:
        """A registry does not tell a stranger whether a repository is private or absent."""
        registry, (credentials, troubles) = self._reference.registry, self._login
        login = "`docker login`" if registry == DOCKER_HUB else f"`docker login {registry}`"
        if credentials and of_password:
            what, advice = f"{registry} refused the credentials from {credentials.kept_in}", f"run {login} again"
        elif credentials:
            what = f"{registry} has no {self._reference.repository} that the login from {credentials.kept_in} may read"
            advice = "check the name, and what that account may pull"
        else:
            what = f"{registry} has no public {self._reference.repository}, and no credentials for it were found"
            advice = f"check the name, or run {login}"
        notes = "; ".join(filter(None, (detail, *troubles)))
        return Absent(f"{what} ({notes})" if notes else what, advice)

    def _authorization(self, scheme: str, value: str) -> dict[str, str]:
        self._secrets.add(value)
        return {"Authorization": f"{scheme} {value}"}

    def _basic(self, credentials: Credentials) -> dict[str, str]:
        self._secrets.add(credentials.secret)
        pair = f"{credentials.user}:{credentials.secret}".encode(errors="replace")
        return self._authorization("Basic", b64encode(pair).decode())

    def _fetch_token(self, challenge: dict[str, str], credentials: Credentials | None) -> str:
        realm = challenge.get("realm", "")
        # Pull alone is asked for, whatever scope the challenge proposes.
        query = {"scope": f"repository:{self._reference.repository}:pull"}
        if "service" in challenge:
            query["service"] = challenge["service"]
        response = self._ask_token_service(realm, query, credentials)
        body = read_body(response, MAX_TOKEN_ANSWER_BYTES)
        if response.status_code in (400, 401, 403, 404):
            raise self.refusal("", of_password=response.status_code in (400, 401))
        try:
            answer = json.loads(body)
            token = answer.get("token") or answer.get("access_token")
        except (ValueError, AttributeError, RecursionError):
            token = None
        if response.status_code != 200 or not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
            raise InputError(
                f"the token service at {host_of(realm)} answers {response.status_code} with no token; "
                f"ask whoever runs {self._reference.registry}"
            )
        return token

    def _ask_token_service(
        self, realm: str, query: dict[str, str], credentials: Credentials | None
    ) -> requests.Response:
        headers = self._basic(credentials) if credentials else {}
        if credentials and credentials.is_identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": credentials.secret, "client_id": "imagelint"}
            response = self._transport.request(realm, {}, {**query, **grant})
            if response.status_code not in (404, 405):
                return response
            response.close()
        return self._transport.request(f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}", headers)
