#!/bin/sh
# Turns a base image into one for agents. It assumes no distribution's tools.
set -eu

mkdir -p /opt/ongoing/claude
mv /opt/package/claude /opt/ongoing/claude/claude
mv /opt/package/vendor/* /opt/ongoing/codex
rm -r /opt/package

# Creating its databases is most of Codex's first start, so a new home gets copies of these.
mkdir /opt/ongoing/codex-home /opt/ongoing/first-start
echo '{"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "setup", "version": "1"}}}' |
  CODEX_HOME=/opt/ongoing/first-start /opt/ongoing/codex/bin/codex app-server >/dev/null
mv /opt/ongoing/first-start/*.sqlite* /opt/ongoing/codex-home
rm -rf /opt/ongoing/first-start /opt/ongoing/codex-home/*-shm

chown -R 0:0 /opt/ongoing
chmod -R a+rX,go-w /opt/ongoing

# Many bases have a user 1000 of their own.
sed -i -e '/^agent:/d' -e '/^[^:]*:[^:]*:1000:/d' /etc/passwd /etc/group
echo 'agent:x:1000:1000:Agent:/home/agent:/bin/bash' >>/etc/passwd
echo 'agent:x:1000:' >>/etc/group

# A new volume takes its owner from the folder that it is mounted on.
mkdir -p /home/agent /workspace
chown 1000:1000 /home/agent /workspace
