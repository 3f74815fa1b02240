"""Works a thread knowing only the OpenAPI document: it names no path, method or status, and checks
all that it sends and gets against the document's schemas.

Arguments: the document's URL, an API key, and a task that asks for a permission and a decision.
"""

import json
import queue
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urljoin

import jsonschema_rs
import requests
from standardwebhooks import Webhook

DOCUMENT_URL, KEY, TASK = sys.argv[1:]
JSON = "application/json"
PATIENCE_SECONDS = 90

document = requests.get(DOCUMENT_URL).json()
operations = {
    operation["operationId"]: (method, path, operation)
    for path, methods in document["paths"].items()
    for method, operation in methods.items()
}
received: queue.Queue[tuple[dict[str, str], bytes]] = queue.Queue()


def validate(value: Any, described: dict) -> None:
    schema = described["content"][JSON]["schema"] | {"components": document["components"]}
    jsonschema_rs.validate(schema, value, validate_formats=True)


def authorization() -> dict[str, str]:
    [[name]] = [list(requirement) for requirement in document["security"]]
    return {"Authorization": f"{document['components']['securitySchemes'][name]['scheme']} {KEY}"}


def call(operation_id: str, body: dict | None = None, **arguments: str) -> Any:
    method, path, operation = operations[operation_id]
    places = {parameter["name"]: parameter["in"] for parameter in operation["parameters"]}
    query = {name: value for name, value in arguments.items() if places[name] == "query"}
    if body is not None:
        validate(body, operation["requestBody"])
    url = urljoin(DOCUMENT_URL, path.format(**arguments))
    response = requests.request(method, url, params=query, json=body, headers=authorization())
    assert str(response.status_code) in operation["responses"], response.text
    validate(response.json(), operation["responses"][str(response.status_code)])
    return response.json()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        received.put((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(204)
        self.end_headers()


def next_event(secret: str) -> dict:
    headers, body = received.get(timeout=PATIENCE_SECONDS)
    delivery = document["webhooks"]["event"]["post"]
    signing = {parameter["name"]: headers[parameter["name"]] for parameter in delivery["parameters"]}
    event = Webhook(secret).verify(body, signing)
    validate(event, delivery["requestBody"])
    return event


def main() -> None:
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    kinds = [item["kind"] for item in call("list_event_kinds")["items"]]
    subscription = {"url": f"http://127.0.0.1:{receiver.server_port}/", "kinds": kinds}
    secret = call("create_webhook", subscription)["secret"]
    thread = call("create_thread", {"message": TASK})["id"]

    while True:
        event = next_event(secret)
        print(json.dumps(event))
        match event["kind"], event["payload"]:
            case "permission_request", {"requestId": request}:
                answer = {"requestId": request, "behavior": "allow"}
                call("post_event", {"kind": "permission_response", "payload": answer}, threadId=thread)
            case "thread.settled", {"openDecisions": 0}:
                return
            case "thread.settled", _:
                [decision] = call("list_thread_decisions", threadId=thread, status="open")["items"]
                answer = {"optionIds": [decision["options"][-1]["id"]]}
                call("answer_decision", answer, threadId=thread, decisionId=decision["id"])


main()
