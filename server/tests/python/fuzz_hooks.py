"""Mail does not go through the server's proxy, so the stand-in replaces each generated mail server."""

import os

import schemathesis


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict) -> None:
    # Only a value that fits the schema is replaced, so a request stays as valid as it was.
    if case.path.endswith("/mail/smtp") and isinstance(case.body, dict):
        if isinstance(case.body.get("host"), str):
            case.body["host"] = "127.0.0.1"
        if type(case.body.get("port")) is int and 0 <= case.body["port"] <= 65535:
            case.body["port"] = int(os.environ["STAND_IN_PORT"])
