# shellcheck shell=bash
# Finds or starts a Docker engine, and sees to a base image.

# A socket's path must be short, so it cannot be under the cache.
ENGINE_RUN=/run/ongoing
# It holds the workspaces, which must outlive a cleaned cache.
ENGINE_DATA=$HOME/.local/share/ongoing-docker
PRIVATE_ENGINE=unix://$ENGINE_RUN/docker.sock

engine_answers() { DOCKER_HOST=$1 docker version >/dev/null 2>&1; }

# Exports DOCKER_HOST. A private engine that this starts is stopped when the script ends.
need_docker() {
  if ! has docker; then
    ! is_macos || die "install Docker Desktop, OrbStack or Colima, start it, then run this again."
    install_package docker.io ""
    need docker docker-cli ""
  fi
  if [ -n "${DOCKER_HOST:-}" ] && [ "$DOCKER_HOST" != "$PRIVATE_ENGINE" ]; then
    engine_answers "$DOCKER_HOST" ||
      die "Docker does not answer at $DOCKER_HOST. Start it, or unset DOCKER_HOST."
    return
  fi

  local usual
  usual=$(docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null) ||
    usual=unix:///var/run/docker.sock
  if engine_answers "$PRIVATE_ENGINE"; then
    export DOCKER_HOST=$PRIVATE_ENGINE
  elif engine_answers "$usual"; then
    export DOCKER_HOST=$usual
  elif is_macos; then
    die "Docker does not answer at $usual. Start it, then run this again."
  elif [ -S "${usual#unix://}" ] && [ ! -w "${usual#unix://}" ]; then
    die "you may not use Docker. Run \`sudo usermod -aG docker $(id -un)\`, sign in again, then run this again."
  else
    start_private_engine
  fi
}

# Sandboxes have no network, so this engine makes no bridge and leaves the firewall alone.
start_private_engine() {
  need dockerd docker.io ""
  consent "Start a private Docker engine, with its data in $ENGINE_DATA"
  mkdir -p "$(dirname "$ENGINE_DATA")"
  as_root mkdir -p "$ENGINE_RUN"
  # Its own session keeps Ctrl-C from reaching it before the server has stopped.
  as_root setsid -f dockerd --host "$PRIVATE_ENGINE" --group "$(id -gn)" \
    --data-root "$ENGINE_DATA" --exec-root "$ENGINE_RUN/exec" --pidfile "$ENGINE_RUN/docker.pid" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false \
    </dev/null >"$CACHE/dockerd.log" 2>&1
  at_exit stop_private_engine
  wait_until 60 engine_answers "$PRIVATE_ENGINE" ||
    die "Docker did not start. The end of $CACHE/dockerd.log: $(tail -n 5 "$CACHE/dockerd.log")"
  export DOCKER_HOST=$PRIVATE_ENGINE
}

stop_private_engine() {
  engine_answers "$PRIVATE_ENGINE" || return 0
  say "Stopping the private Docker engine"
  as_root kill "$(as_root cat "$ENGINE_RUN/docker.pid")"
  wait_until 60 test ! -e "$ENGINE_RUN/docker.pid"
}

has_image() { docker image inspect "$1" >/dev/null 2>&1; }

image_constant() { sed -n "s/^pub const $1: &str = \"\(.*\)\";/\1/p" crates/sandbox/src/image.rs; }

# Pulls the default base, or else makes the local one that `ongoing image` takes in its place.
need_base_image() {
  [ -z "${ONGOING_SANDBOX_BASE_IMAGE:-}" ] || return 0
  local default local_base
  default=$(image_constant DEFAULT_BASE)
  local_base=$(image_constant LOCAL_BASE)
  if has_image "$default" || has_image "$local_base"; then return; fi
  step "Pulling the base image $default"
  docker pull "$default" >&2 || bootstrap_base_image "$local_base"
}

bootstrap_base_image() {
  has apt-get || die "the base image cannot be pulled. Set ONGOING_SANDBOX_BASE_IMAGE to one that Docker has."
  need debootstrap debootstrap ""
  consent "Make the base image $1 with debootstrap instead"
  local suite mirror root=$CACHE/base-image
  suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016 # These are apt's placeholders.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $suite" "Component: main" |
    sed -n '/^http/{p;q;}') || mirror=

  as_root rm -rf --one-file-system "$root"
  as_root debootstrap --variant=minbase \
    --include=ca-certificates,curl,g++,gcc,git,libc6-dev,make,nodejs,procps,python3 \
    "$suite" "$root" ${mirror:+"$mirror"} >"$CACHE/debootstrap.log" 2>&1 ||
    die "debootstrap failed. The end of $CACHE/debootstrap.log: $(tail -n 5 "$CACHE/debootstrap.log")"
  # npm depends on virtual packages, which apt resolves and debootstrap does not.
  as_root cp /etc/hosts "$root/etc/hosts"
  as_root chroot "$root" env DEBIAN_FRONTEND=noninteractive sh -c \
    'apt-get update && apt-get install -y --no-install-recommends npm python3-pip python3-venv' \
    >"$CACHE/debootstrap.log" 2>&1 ||
    die "apt-get failed. The end of $CACHE/debootstrap.log: $(tail -n 5 "$CACHE/debootstrap.log")"
  as_root tar -C "$root" --exclude='./var/cache/apt/archives/*.deb' -c . |
    docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
      - "$1" >&2
  as_root rm -rf --one-file-system "$root"
}
