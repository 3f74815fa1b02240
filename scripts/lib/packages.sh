# shellcheck shell=bash
# Installs Ongoing in each way outside the checkout, and has each make its image and run a thread.
# OG_BINARY and OG_SCRIPTED_MODEL name binaries that are ready, and OG_INSTALLS chooses the ways.

# shellcheck source=scripts/lib/containers.sh
. scripts/lib/containers.sh

check_packages() {
  need_rust
  need_node
  need_docker
  need_base_image
  [ -n "${OG_BINARY:-}" ] || build_release
  [ -n "${OG_SCRIPTED_MODEL:-}" ] || build_scripted_model
  prepare_outside
  OG_DIST=$OUTSIDE/dist scripts/package >&2

  MODEL=127.0.0.1:$(free_port)
  start "$OG_SCRIPTED_MODEL" --listen "$MODEL" >/dev/null

  local way ways="archive deb compose cargo"
  has dpkg-deb || ways="archive cargo"
  for way in ${OG_INSTALLS:-$ways}; do
    step "Installing with: $way"
    mkdir "$OUTSIDE/$way"
    "install_$way" "$OUTSIDE/$way"
  done
  step "Each installation made its image and ran a thread: ${OG_INSTALLS:-$ways}"
}

# Sets OUTSIDE to a folder that goes when the script ends, and BASE to the sandboxes' base image.
prepare_outside() {
  OUTSIDE=$(mktemp -d)
  at_exit "rm -rf '$OUTSIDE'"
  BASE=${ONGOING_SANDBOX_BASE_IMAGE:-$(image_constant DEFAULT_BASE)}
  has_image "$BASE" || BASE=$(image_constant LOCAL_BASE)
}

install_archive() {
  tar -xzf "$OUTSIDE"/dist/*.tar.gz -C "$1" --strip-components=1
  runs_a_thread "$1" "$1/ongoing"
}

# dpkg runs in a container, so that this machine gains no user or service. That has no engine, so the
# thread runs from the unpacked files.
install_deb() {
  docker run --rm --interactive --network none --user 0 --entrypoint bash "$BASE" -euxc '
    cat >/tmp/ongoing.deb
    dpkg --install /tmp/ongoing.deb
    id ongoing | grep -w docker
    test -L /etc/systemd/system/multi-user.target.wants/ongoing.service
    bash -n /usr/share/bash-completion/completions/ongoing
    runuser -u ongoing -- ongoing --config /etc/ongoing/ongoing.toml user add owner@example.com --org Example >/dev/null
    test "$(stat -c "%U %a" /var/lib/ongoing/data/secret.key)" = "ongoing 600"
    echo "banner = \"Kept\"" >>/etc/ongoing/ongoing.toml
    dpkg --install /tmp/ongoing.deb
    grep Kept /etc/ongoing/ongoing.toml
    dpkg --purge ongoing
    test ! -e /etc/ongoing/ongoing.toml
    test ! -L /etc/systemd/system/multi-user.target.wants/ongoing.service
    test -f /var/lib/ongoing/data/ongoing.db' < <(cat "$OUTSIDE"/dist/*.deb) >&2

  dpkg-deb --extract "$OUTSIDE"/dist/*.deb "$1"
  if has systemd-analyze; then
    sed "s|^ExecStart=|&$1/usr/bin/|" "$1/usr/lib/systemd/system/ongoing.service" >"$1/ongoing.service"
    systemd-analyze verify "$1/ongoing.service"
  fi
  ONGOING_CONFIG=$1/etc/ongoing/ongoing.toml runs_a_thread "$1" "$1/usr/bin/ongoing"
}

# From a repository of the files as they are now, committed or not. It compiles everything anew:
# in a target folder that holds a release, cargo would take that for this and build nothing.
install_cargo() {
  local repository=$1/repository
  git init --quiet "$repository"
  git --git-dir="$repository/.git" --work-tree="$ROOT" add --all
  git -C "$repository" -c user.name=Test -c user.email=owner@example.com -c commit.gpgsign=false \
    commit --quiet --message=Test
  (cd "$1" && RUSTFLAGS=${RUSTFLAGS---cfg erase_components} cargo install --locked \
    --git "file://$repository" --root "$1" --target-dir "$1/target" ongoing >&2)
  rm -rf "$repository" "$1/target"
  runs_a_thread "$1" "$1/bin/ongoing"
}

# runs_a_thread FOLDER BINARY
runs_a_thread() (
  AT_EXIT=
  trap 'eval "$AT_EXIT"' EXIT
  local ongoing=$2 server key
  cd "$1" || exit
  server=127.0.0.1:$(free_port)

  export ONGOING_DATA_DIR=$1/data
  use_new_base "${1##*/}"
  "$ongoing" doctor >findings && die "\`ongoing doctor\` found an image before it was made."
  at_exit "remove_with_containers $(grep -o 'ongoing-sandbox:[0-9a-f]*' findings)"
  "$ongoing" image

  export ONGOING_NETWORK_ALLOW_PRIVATE=$MODEL
  start "$ongoing" serve --listen "$server" --apps-listen 127.0.0.1:0 >/dev/null
  wait_until 60 fetch "$server/healthz" || die "the server did not become ready."
  key=$(add_scripted_owner "$server" "$ongoing")
  answers "$server" "$key" "$ongoing"
  "$ongoing" doctor >&2
)

# use_new_base WORD: under a new name for the base, no layer of the sandbox image is there yet.
use_new_base() {
  export ONGOING_SANDBOX_BASE_IMAGE=ongoing-check:$$-$1
  docker tag "$BASE" "$ONGOING_SANDBOX_BASE_IMAGE"
  at_exit "docker image rm $ONGOING_SANDBOX_BASE_IMAGE >/dev/null"
}

# add_scripted_owner SERVER COMMAND: prints the API key of a user whose provider is the scripted model.
add_scripted_owner() {
  local key
  key=$("$2" user add owner@example.com --org Example | sed 's/.*"apiKey":"\([^"]*\)".*/\1/')
  fetch "$1/api/v1/gateway/providers" --header "Authorization: Bearer $key" --output /dev/null \
    --data "{\"name\": \"Scripted\", \"kind\": \"anthropic\", \"baseUrl\": \"http://$MODEL\", \"apiKey\": \"scripted\"}" &&
    echo "$key"
}

# answers SERVER KEY [CLIENT]: the server has its site, and runs a thread.
answers() {
  local wasm
  wasm=$(fetch "$1/sign-in" | grep -o '/pkg/[^"]*\.wasm"' | tr -d '"')
  fetch "$1$wasm" --output site.wasm
  # shellcheck disable=SC2016 # The sandbox works the sum out.
  ONGOING_URL=http://$1 ONGOING_API_KEY=$2 "${3:-$OG_BINARY}" run --ephemeral --skip-permissions --json \
    'run: echo answer-$((6 * 7))' >events
  grep -q answer-42 events || die "the thread did not run its command: $(cat events)"
}

fetch() { curl --noproxy '*' --fail --silent --show-error "${@:2}" "http://$1"; }

# Removes a sandbox image, its containers, and the agents' image below it.
remove_with_containers() {
  local container parent
  for container in $(docker ps --all --quiet --filter "ancestor=$1"); do
    docker rm --force "$container" >/dev/null
  done
  parent=$(docker image inspect --format '{{.Parent}}' "$1") && docker image rm "$1" "$parent" >/dev/null
}
