# shellcheck shell=bash
# The checks of the server's image and of the Compose file. They pull no image: the sandboxes' base
# takes the place of the server's, and with Debian's PostgreSQL added, of the official one.

# build_server_image TAG
build_server_image() {
  local context
  context=$(mktemp -d "$OUTSIDE/image.XXXXXX")
  install -m 755 "$OG_BINARY" "$context/ongoing"
  build_image "$1" --file "$ROOT/deploy/Dockerfile" --target prebuilt --build-arg "BASE=$BASE" "$context"
}

# build_postgres_image TAG
build_postgres_image() { build_image "$1" --build-arg "BASE=$BASE" "$ROOT/scripts/lib/postgres-image"; }

# build_image TAG ARGUMENTS...: it goes when the script ends. The engine may have no bridge.
build_image() {
  docker build --quiet --network host --tag "$@" >/dev/null
  at_exit "docker image rm $1 >/dev/null"
}

install_compose() {
  need_compose
  build_server_image "ongoing-check-server:$$"
  build_postgres_image "ongoing-check-postgres:$$"
  composes "$1"
}

# composes FOLDER
composes() (
  AT_EXIT=
  trap 'eval "$AT_EXIT"' EXIT
  local server container socket=${DOCKER_HOST#unix://} key
  server=127.0.0.1:$(free_port)
  cd "$1" || exit
  cp "$ROOT"/deploy/{compose.yaml,ongoing.toml} .
  "$OG_COMPOSE" config --quiet 2>/dev/null && die "the Compose file did not ask for DOCKER_GID."
  use_new_base compose

  printf '%s\n' "COMPOSE_PROJECT_NAME=ongoing-check-$$" "SERVER_IMAGE=ongoing-check-server:$$" \
    "DOCKER_SOCKET=$socket" "DOCKER_GID=$(stat -c %g "$socket")" >.env
  # npm has to reach the registry as it does from this machine.
  cat >compose.override.yaml <<END
services:
  server:
    network_mode: host
    ports: !reset []
    environment:
      ONGOING_LISTEN: $server
      ONGOING_APPS_LISTEN: 127.0.0.1:0
      ONGOING_NETWORK_ALLOW_PRIVATE: $MODEL
      ONGOING_SANDBOX_BASE_IMAGE: $ONGOING_SANDBOX_BASE_IMAGE
      NPM_CONFIG_REGISTRY: $(npm config get registry)
      NODE_EXTRA_CA_CERTS: /etc/ssl/host.pem
    volumes:
      - ${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}:/etc/ssl/host.pem:ro
  postgres:
    image: ongoing-check-postgres:$$
END
  compose() { "$OG_COMPOSE" --progress quiet "$@"; }
  composed() { compose exec -T server ongoing "$@"; }
  at_exit "compose down --volumes"

  compose run --rm -T server doctor >findings </dev/null && die "\`ongoing doctor\` found an image before it was made."
  at_exit "compose stop; remove_with_containers $(grep -o 'ongoing-sandbox:[0-9a-f]*' findings)"
  compose up --detach --wait || die "the server did not become healthy: $(compose logs)"
  compose logs server | grep '/setup?token=' >/dev/null || die "the log lacks the owner's link."
  [ "$(compose exec -T server id -u </dev/null)" != 0 ] || die "the server runs as root."
  key=$(add_scripted_owner "$server" composed </dev/null)
  answers "$server" "$key"

  container=$(compose ps --quiet server)
  compose stop server
  [ "$(docker inspect --format '{{.State.ExitCode}}' "$container")" = 0 ] || die "SIGTERM did not stop the server."
  # New containers still have the key, and the provider that it sealed.
  compose down
  compose up --detach --wait
  answers "$server" "$key"
  composed doctor </dev/null >&2
  composed backup --without-volumes - </dev/null | tar -tz | grep -x database.jsonl >/dev/null
)
