"""Says for each delivery on standard input whether the Standard Webhooks library accepts it."""

import json
import sys

from standardwebhooks import Webhook, WebhookVerificationError


def verifies(secret: str, delivery: dict) -> bool:
    try:
        Webhook(secret).verify(delivery["body"], delivery["headers"])
    except WebhookVerificationError:
        return False
    return True


print(json.dumps([verifies(sys.argv[1], delivery) for delivery in json.load(sys.stdin)]))
