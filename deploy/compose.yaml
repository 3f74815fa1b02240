# Ongoing and PostgreSQL on one host. In this folder:
#
#   echo "DOCKER_GID=$(stat -c %g /var/run/docker.sock)" > .env
#   docker compose up --detach
#   docker compose logs server      # has the link that creates the owner's account
#
# The settings are in ongoing.toml.
name: ongoing

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  # Longer than the server's `shutdown_seconds`.
  stop_grace_period: 30s
  logging:
    driver: local

services:
  server:
    <<: *service
    image: ${SERVER_IMAGE:-ongoing:local}
    # It is built from the checkout, unless Docker has it.
    pull_policy: never
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      ONGOING_CONFIG: /etc/ongoing/ongoing.toml
      ONGOING_DATABASE_URL: postgres:///ongoing?host=/var/run/postgresql&user=ongoing
    # Only this machine reaches them. Others come through a proxy that does TLS.
    ports:
      - 127.0.0.1:7800:7800
      - 127.0.0.1:7801:7801
    volumes:
      - ./ongoing.toml:/etc/ongoing/ongoing.toml:ro
      - data:/var/lib/ongoing
      - downloads:/tmp
      - postgres-socket:/var/run/postgresql
      # Sandboxes are containers beside this one. Access to this socket is as good as root.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    group_add:
      - ${DOCKER_GID:?set it in .env to the number of the group that owns the Docker socket}
    read_only: true
    cap_drop: [ALL]

  postgres:
    <<: *service
    image: postgres:17-bookworm
    # It has no network, and only the server shares its socket. So there is no password to keep.
    network_mode: none
    command: [postgres, -c, listen_addresses=127.0.0.1]
    environment:
      POSTGRES_USER: ongoing
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - postgres:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    shm_size: 256m
    healthcheck:
      # Not by the socket, on which it also answers while it is being set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ongoing]
      interval: 2s
      start_period: 5m

volumes:
  data:
  downloads:
  postgres:
  postgres-socket:
