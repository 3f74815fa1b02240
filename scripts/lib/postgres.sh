# shellcheck shell=bash
# A throwaway PostgreSQL cluster on loopback, for the storage tests.

# Not under the cache, which the `postgres` user may not be able to enter.
CLUSTER=/tmp/ongoing-postgres-$(id -u)
POSTGRES_FSYNC=off

find_postgres() {
  local initdb
  for initdb in /usr/lib/postgresql/*/bin/initdb {/opt/homebrew,/usr/local}/opt/postgresql*/bin/initdb \
    "$(command -v initdb)"; do
    if [ -x "$initdb" ]; then
      dirname "$initdb"
      return
    fi
  done
  return 1
}

# Runs one of PostgreSQL's programs, which refuse to run as root.
postgres_tool() {
  local tool
  tool=$(find_postgres)/$1
  shift
  if is_root; then (cd / && runuser -u postgres -- "$tool" "$@"); else "$tool" "$@"; fi
}

postgres_runs() { [ -d "$CLUSTER" ] && postgres_tool pg_ctl status -D "$CLUSTER/data" >/dev/null 2>&1; }

# Exports OG_TEST_POSTGRES_URL. A cluster that this starts is removed when the script ends.
need_postgres() {
  find_postgres >/dev/null || install_package postgresql postgresql@17
  postgres_runs || start_postgres
  OG_TEST_POSTGRES_URL=$(cat "$CLUSTER/url")
  export OG_TEST_POSTGRES_URL
}

start_postgres() {
  step "Starting PostgreSQL"
  local port password
  port=$(free_port)
  password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  rm -rf "$CLUSTER"
  mkdir -m 700 "$CLUSTER"
  echo "$password" >"$CLUSTER/password"
  echo "postgres://postgres:$password@127.0.0.1:$port/postgres" >"$CLUSTER/url"
  if is_root; then chown -R postgres "$CLUSTER"; fi
  at_exit stop_postgres
  postgres_tool initdb -D "$CLUSTER/data" --username postgres --pwfile "$CLUSTER/password" \
    --auth password --encoding UTF8 --no-locale --no-sync >/dev/null
  postgres_tool pg_ctl start -D "$CLUSTER/data" --wait --silent --log "$CLUSTER/log" \
    -o "-h 127.0.0.1 -p $port -k $CLUSTER -c fsync=$POSTGRES_FSYNC -c max_connections=300" </dev/null >&2
}

stop_postgres() {
  if postgres_runs; then postgres_tool pg_ctl stop -D "$CLUSTER/data" --mode immediate --silent >&2; fi
  rm -rf "$CLUSTER"
}
