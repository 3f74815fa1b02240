#!/usr/bin/env python3
"""Enforces the test cluster's egress policies with nftables, which its network plugin does not.

A pod that is not known yet reaches nothing. A namespace with the label `unenforced` is left alone,
as it would be in a cluster without such a plugin.
"""

import json
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]
PATHS = {
    "namespaces": "api/v1/namespaces",
    "pods": "api/v1/pods",
    "policies": "apis/networking.k8s.io/v1/networkpolicies",
}
PROXY_PORT = 8001

known: dict[str, dict[str, Object]] = {kind: {} for kind in PATHS}
changing = threading.Lock()


def main() -> None:
    proxy = subprocess.Popen(["kubectl", "proxy", f"--port={PROXY_PORT}"], stdout=subprocess.PIPE)
    assert proxy.stdout and proxy.stdout.readline()
    for kind in PATHS:
        threading.Thread(target=follow, args=[kind]).start()


def follow(kind: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        known[kind] = {}
        for line in direct.open(f"http://127.0.0.1:{PROXY_PORT}/{PATHS[kind]}?watch=1"):
            event = json.loads(line)
            with changing:
                uid = event["object"]["metadata"].get("uid")
                known[kind].pop(uid, None)
                if event["type"] in ("ADDED", "MODIFIED"):
                    known[kind][uid] = event["object"]
                subprocess.run(["nft", "--file", "-"], input=ruleset(), text=True, check=False)


def ruleset() -> str:
    """It applies after a Service's address has been translated."""
    rules = "\n".join(f"ip saddr {ip} {rule} accept" for ip, pod in pods() for rule in allowed(pod))
    return f"""table ip policies
        delete table ip policies
        table ip policies {{ chain egress {{
            type filter hook prerouting priority filter
            ct state established,related accept
            {rules}
            ip saddr {sys.argv[1]} drop
        }}; }}"""


def pods() -> Iterator[tuple[str, Object]]:
    for pod in known["pods"].values():
        if pod["status"].get("podIP") and pod["status"]["phase"] in ("Pending", "Running"):
            yield pod["status"]["podIP"], pod


def allowed(pod: Object) -> Iterator[str]:
    """A match for each thing that the pod may reach. An empty one is everything."""
    specs = [
        policy["spec"]
        for policy in known["policies"].values()
        if policy["metadata"]["namespace"] == pod["metadata"]["namespace"]
        and "Egress" in policy["spec"]["policyTypes"]
        and selects(policy["spec"]["podSelector"], pod)
    ]
    if not specs or "unenforced" in namespace_of(pod)["metadata"].get("labels", {}):
        yield ""
    for rule in (rule for spec in specs for rule in spec.get("egress", [])):
        ports = [f"{it['protocol'].lower()} dport {it['port']}" for it in rule.get("ports", [])]
        for peer in rule.get("to", [{"ipBlock": {"cidr": "0.0.0.0/0"}}]):
            for address in addresses(peer, pod):
                yield from (f"ip daddr {address} {port}" for port in ports or [""])


def addresses(peer: Object, source: Object) -> Iterator[str]:
    if "ipBlock" in peer:
        yield peer["ipBlock"]["cidr"]
        return
    own = {"matchLabels": {"kubernetes.io/metadata.name": source["metadata"]["namespace"]}}
    for ip, pod in pods():
        is_near = selects(peer.get("namespaceSelector", own), namespace_of(pod))
        if is_near and selects(peer.get("podSelector", {}), pod):
            yield ip


def namespace_of(pod: Object) -> Object:
    name = pod["metadata"]["namespace"]
    found = (it for it in known["namespaces"].values() if it["metadata"]["name"] == name)
    return next(found, {"metadata": {}})


def selects(selector: Object, thing: Object) -> bool:
    """No policy here has `matchExpressions`."""
    return bool(selector.get("matchLabels", {}).items() <= thing["metadata"].get("labels", {}).items())


main()
