# The server's image.
#
# From a checkout, with BuildKit, which Docker uses by default since version 23:
#   docker build --file deploy/Dockerfile --tag ongoing:local .
# From a folder that has the Linux binary `ongoing`, such as the unpacked archive:
#   docker build --file deploy/Dockerfile --tag ongoing:local --target prebuilt .

ARG BUILD_BASE=rust:1.95-bookworm
# Debian with npm, which fetches the agents for the sandbox image.
ARG BASE=node:22-bookworm-slim

FROM $BASE AS runtime
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 ongoing \
    && useradd --uid 10001 --gid ongoing --home-dir /var/lib/ongoing --shell /usr/sbin/nologin ongoing \
    && install --directory --owner ongoing --group ongoing --mode 700 /var/lib/ongoing
ENV ONGOING_DATA_DIR=/var/lib/ongoing/data \
    ONGOING_LISTEN=0.0.0.0:7800 \
    ONGOING_APPS_LISTEN=0.0.0.0:7801 \
    NPM_CONFIG_CACHE=/tmp/npm
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/ongoing
VOLUME /var/lib/ongoing
EXPOSE 7800 7801
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD curl --fail --silent --noproxy '*' "http://127.0.0.1:${ONGOING_LISTEN##*:}/healthz"
# With no shell in between, SIGTERM reaches the server, which then finishes its requests.
ENTRYPOINT ["ongoing"]
CMD ["serve"]

FROM runtime AS prebuilt
COPY ongoing /usr/local/bin/ongoing

FROM $BUILD_BASE AS build
RUN rustup target add wasm32-unknown-unknown "$(uname -m)-unknown-linux-musl"
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --package ongoing && cp target/release/ongoing /ongoing

FROM runtime
COPY --from=build /ongoing /usr/local/bin/ongoing
