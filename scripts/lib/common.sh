# shellcheck shell=bash
# What every script starts with: folders, messages, consent and clean-up. Standard output is kept
# for a script's result, so everything else goes to standard error.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$ROOT"

CACHE=${OG_CACHE:-$HOME/.cache/ongoing}
mkdir -p "$CACHE"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/target}
export PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/sbin:/sbin

step() { printf '\n==> %s\n' "$*" >&2; }
say() { printf '%s\n' "$*" >&2; }
die() {
  say "error: $*"
  exit 1
}
has() { command -v "$1" >/dev/null 2>&1; }
is_macos() { [ "$(uname -s)" = Darwin ]; }
is_root() { [ "$(id -u)" = 0 ]; }

# Asks before a change to the system, if a person is there to answer.
consent() {
  if [ -t 0 ] && [ -t 2 ] && [ -z "${OG_YES:-}" ]; then
    local answer
    read -r -p "$1? [Y/n] " answer
    case $answer in [Nn]*) die "that step is needed. Do it yourself, then run this again." ;; esac
  fi
  step "$1"
}

as_root() {
  if is_root; then
    "$@"
  else
    has sudo || die "\`$*\` needs root, and there is no sudo. Run it as root, then run this again."
    sudo "$@"
  fi
}

# wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    [ "$SECONDS" -lt "$deadline" ] || return 1
    sleep 0.2
  done
}

free_port() {
  node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => {
    process.stdout.write(String(s.address().port)); s.close() })'
}

# forget_installation KEPT_VARIABLES...: for a script that makes an installation of its own. The
# shell's settings would win over that one's, and may name a real database.
forget_installation() {
  local name
  for name in ${!ONGOING_*}; do
    case " $* " in *" $name "*) ;; *) unset "$name" ;; esac
  done
}

# Commands to run when the script ends, the latest first.
AT_EXIT=
at_exit() { AT_EXIT="$1 || true; $AT_EXIT"; }
# Leaves the services that this script has started so far running.
keep_services() { AT_EXIT=; }
trap 'eval "$AT_EXIT"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# Runs a command beside this script, and ends it when the script ends. Sets `started` to its id.
start() {
  "$@" &
  started=$!
  at_exit "{ kill $started && wait $started; } 2>/dev/null"
}

# shellcheck source=scripts/lib/tools.sh
. scripts/lib/tools.sh
# shellcheck source=scripts/lib/docker.sh
. scripts/lib/docker.sh
# shellcheck source=scripts/lib/postgres.sh
. scripts/lib/postgres.sh
# shellcheck source=scripts/lib/cluster.sh
. scripts/lib/cluster.sh
