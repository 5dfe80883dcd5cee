"""Keep secrets out of what Prefect's server stores."""

import os
import re

from shrike_avqa.pipeline.terminal import printable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|AUTH_STRING)$")
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_SHORTEST = 6  # A shorter value, such as `1` or `true`, would be found in ordinary text.


def redacted(text: str) -> str:
    """Printable `text`, less this environment's keys and tokens and any address's login."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= _SHORTEST:
            text = text.replace(value.strip(), f"<{name}>")
    return printable(_LOGIN.sub("<login>@", text))
