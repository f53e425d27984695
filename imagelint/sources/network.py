"""What the daemon and registry clients share: the errors of a connection, and plain words for them."""

import ssl

import requests
import urllib3

from imagelint.errors import ImagelintError

NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError)


def root_cause(error: BaseException) -> BaseException:
    """What the system said. requests wraps it several times over, in texts that quote the whole address."""
    inner: BaseException | None = error
    while inner is not None and not isinstance(inner, ImagelintError):
        if isinstance(inner, OSError) and not isinstance(inner, requests.RequestException):
            return inner
        inner = inner.__context__ or inner.__cause__
    return error


def describe(error: BaseException) -> str:
    cause = root_cause(error)
    if isinstance(cause, TimeoutError):
        return "timed out"
    if isinstance(cause, ssl.SSLError):
        return f"TLS failed: {cause.reason}"
    if isinstance(cause, OSError) and cause.strerror:
        return cause.strerror[0].lower() + cause.strerror[1:]
    return "the connection broke"
