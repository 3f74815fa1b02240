# shellcheck shell=bash
# Installs the tools that are missing, and builds with them.

# install_package DEBIAN_PACKAGES HOMEBREW_PACKAGE
install_package() {
  if has apt-get; then
    consent "Install $1 with apt"
    as_root apt-get update -qq >&2 || say "Some of apt's sources could not be updated."
    # shellcheck disable=SC2086 # It is a list.
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $1 >&2
  elif has brew && [ -n "$2" ]; then
    consent "Install $2 with Homebrew"
    brew install "$2" >&2
  else
    die "install $1 (or what your system calls it), then run this again."
  fi
}

# need COMMAND DEBIAN_PACKAGES HOMEBREW_PACKAGE
need() { has "$1" || install_package "$2" "$3"; }

runner_target() { echo "$(uname -m | sed s/arm64/aarch64/)-unknown-linux-musl"; }

need_rust() {
  if is_macos; then
    xcode-select -p >/dev/null 2>&1 || die "run \`xcode-select --install\`, then run this again."
  fi
  need cc build-essential ""
  need curl "curl ca-certificates" curl
  if ! has cargo; then
    consent "Install Rust with rustup"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
  fi

  local wanted installed target
  wanted=$(sed -n 's/^rust-version = "1\.\([0-9]*\).*/\1/p' Cargo.toml)
  installed=$(rustc --version 2>/dev/null | sed 's/^rustc 1\.\([0-9]*\).*/\1/') || installed=0
  if [ "$installed" -lt "$wanted" ]; then
    has rustup || die "Rust 1.$wanted or later is needed. Install it with rustup."
    export RUSTUP_TOOLCHAIN=1.$wanted
    if ! rustup toolchain list | grep -q "^1\.$wanted-"; then
      consent "Install Rust 1.$wanted beside your toolchain"
      rustup toolchain install "$RUSTUP_TOOLCHAIN" >&2
    fi
  fi
  for target in wasm32-unknown-unknown "$(runner_target)"; do
    if [ ! -d "$(rustc --print sysroot)/lib/rustlib/$target" ]; then
      has rustup || die "Rust's $target target is needed. Install Rust with rustup."
      consent "Add the Rust target $target"
      rustup target add "$target" >&2
    fi
  done
}

need_node() { need npm "nodejs npm" node; }

need_checkers() {
  need shellcheck shellcheck shellcheck
  need jq jq jq
  is_macos || need ip iproute2 ""
  if ! { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1; then
    consent "Add rustfmt and clippy"
    rustup component add rustfmt clippy >&2
  fi
  need_nextest
}

need_nextest() {
  if ! has cargo-nextest; then
    consent "Install cargo-nextest"
    cargo install --locked cargo-nextest >&2
  fi
}

# The mail server and the git host that the tests run. Debian has neither.
need_test_servers() {
  local prefix=$CACHE/services conda
  export PATH=$PATH:$prefix/bin
  if has mailpit && has gitea; then return; fi
  if conda=$(find_conda); then
    step "Installing Mailpit and Gitea in $prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge mailpit gitea >&2
  elif has brew; then
    consent "Install mailpit and gitea with Homebrew"
    brew install mailpit gitea >&2
  else
    die "the tests need \`mailpit\` and \`gitea\`. Put both on PATH, or install micromamba, then run this again."
  fi
}

# The S3 server that the tests run. Sets OG_WEED.
need_s3_server() {
  local version=4.18 conda
  local prefix=$CACHE/seaweedfs-$version
  export OG_WEED=$prefix/bin/weed
  if [ -x "$OG_WEED" ]; then return; fi
  if conda=$(find_conda); then
    step "Installing SeaweedFS in $prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "seaweedfs=$version" >&2
  else
    has weed || has brew || die "the tests need SeaweedFS. Put its \`weed\` on PATH, or install micromamba, then run this again."
    has weed || install_package seaweedfs seaweedfs
    OG_WEED=$(command -v weed)
  fi
}

# GitHub's OpenAPI description, which its stand-in is held to.
need_github_description() {
  local version=24.0.0 folder
  export OG_GITHUB_OPENAPI=$CACHE/github-openapi-$version.json
  if [ -f "$OG_GITHUB_OPENAPI" ]; then return; fi
  step "Fetching GitHub's OpenAPI description"
  folder=$(mktemp -d "$CACHE/download.XXXXXX")
  npm pack --silent --pack-destination "$folder" "@octokit/openapi@$version" >&2
  tar -xzf "$folder"/*.tgz -C "$folder" package/generated/api.github.com.json
  mv "$folder/package/generated/api.github.com.json" "$OG_GITHUB_OPENAPI"
  rm -r "$folder"
}

# The vendors' client libraries and the API's checkers, which tests run against the server.
need_python() {
  local folder=$CACHE/python wanted=server/tests/python/requirements.txt
  export OG_PYTHON=$folder/bin/python
  if cmp -s "$wanted" "$folder/requirements.txt" && "$OG_PYTHON" -c ''; then return; fi
  step "Installing the tests' Python packages in $folder"
  install_python_packages "$folder" --requirement "$wanted"
  cp "$wanted" "$folder/requirements.txt"
}

# install_python_packages NEW_ENVIRONMENT PIP_ARGUMENTS...
install_python_packages() {
  python3 -c 'import ensurepip' 2>/dev/null || install_package python3-venv python
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "Python 3.11 or later is needed as \`python3\`. Install it, then run this again."
  python3 -m venv --clear "$1"
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}" >&2
}

# An OAuth 2 and OpenID Connect issuer. Its next major version needs a newer Node than Debian's.
need_issuer() {
  local version=8.2.3 folder
  export OG_OAUTH2_MOCK_SERVER=$CACHE/oauth2-mock-server-$version
  if [ -d "$OG_OAUTH2_MOCK_SERVER" ]; then return; fi
  step "Installing oauth2-mock-server"
  folder=$(mktemp -d "$CACHE/download.XXXXXX")
  npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$folder" "oauth2-mock-server@$version" >&2
  mv "$folder" "$OG_OAUTH2_MOCK_SERVER"
}

# The gateway's peers in the benchmarks. Sets OG_NGINX and OG_LITELLM.
need_peers() {
  local version=1.108.22 conda
  local nginx=$CACHE/peers/nginx litellm=$CACHE/peers/litellm-$version
  export OG_NGINX=$nginx/sbin/nginx OG_LITELLM=$litellm/bin/litellm
  if [ ! -x "$OG_NGINX" ]; then
    conda=$(find_conda) || die "the peers need micromamba, to install nginx. Install it, then run this again."
    step "Installing nginx in $nginx"
    "$conda" create --yes --quiet --prefix "$nginx" --override-channels --channel conda-forge nginx >&2
  fi
  if [ ! -f "$litellm/installed" ]; then
    step "Installing LiteLLM in $litellm"
    install_python_packages "$litellm" "litellm[proxy]==$version"
    touch "$litellm/installed"
  fi
}

# Sets OG_COMPOSE. Debian's is too old for the Compose file.
need_compose() {
  local version=5.5.1 conda
  export OG_COMPOSE=$CACHE/compose-$version/bin/docker-compose
  if [ -x "$OG_COMPOSE" ]; then return; fi
  conda=$(find_conda) || die "this check needs micromamba, to install Compose. Install it, then run this again."
  step "Installing Docker Compose"
  "$conda" create --yes --quiet --prefix "$CACHE/compose-$version" --override-channels --channel conda-forge \
    "docker-compose=$version" >&2
}

# The peers that drive an agent, with their own Python and Node.js. They only ever run in a
# container, which mounts this folder. Sets OG_AGENT_PEERS.
need_agent_peers() {
  local openhands=1.58.2 sandbox_agent=0.4.2 adapter=0.117.1 canvas=1.20.0 cloudcli=1.37.3
  local prefix=$CACHE/peers/agents conda wanted
  wanted="$openhands $sandbox_agent $adapter $canvas $cloudcli"
  export OG_AGENT_PEERS=$prefix
  if [ "$(cat "$prefix/installed" 2>/dev/null)" = "$wanted" ]; then return; fi
  conda=$(find_conda) || die "the peers need micromamba. Install it, then run this again."
  step "Installing sandbox-agent, OpenHands and CloudCLI in $prefix"
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.12 pip nodejs=22 >&2
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check \
    openhands-{agent-server,sdk,tools}=="$openhands" >&2
  PATH=$prefix/bin:$PATH npm install --global --prefix "$prefix" --silent --ignore-scripts \
    --no-audit --no-fund "@agentclientprotocol/claude-agent-acp@$adapter" >&2
  # The adapter brings a Claude Code of its own, and is to use the image's.
  find "$prefix/lib/node_modules" -name 'claude-agent-sdk-linux-*' -prune -exec rm -r {} +
  unpack_npm "@sandbox-agent/cli-linux-$(node -p process.arch)@$sandbox_agent" bin "$prefix/native"
  chmod +x "$prefix/native/sandbox-agent"
  unpack_npm "@openhands/agent-canvas@$canvas" build "$prefix/sites/openhands"
  unpack_npm "@cloudcli-ai/cloudcli@$cloudcli" dist "$prefix/sites/cloudcli"
  chmod -R a+rX "$prefix"
  echo "$wanted" >"$prefix/installed"
}

# unpack_npm PACKAGE FOLDER_IN_IT DESTINATION
unpack_npm() {
  local archive
  mkdir -p "$3"
  archive=$3/$(npm pack --silent --pack-destination "$3" "$1")
  tar -xzf "$archive" -C "$3" --strip-components=2 "package/$2"
  rm "$archive"
}

find_conda() { command -v micromamba || command -v mamba || command -v conda; }

find_browser() {
  local browser
  for browser in "${OG_CHROMIUM:-chromium}" chromium-browser google-chrome \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    if command -v "$browser"; then return; fi
  done
  return 1
}

need_browser() {
  find_browser >/dev/null || install_package chromium google-chrome
  OG_CHROMIUM=$(find_browser)
  export OG_CHROMIUM
}

# The browser tests move the server's clock, and run the commands that an app's card shows.
need_app_tools() {
  need faketime faketime libfaketime
  need jq jq jq
}

build_release() {
  step "Building Ongoing (the first time takes several minutes)"
  cargo build --locked --release --package ongoing >&2
  export OG_BINARY=$CARGO_TARGET_DIR/release/ongoing
}

build_scripted_model() {
  step "Building the scripted model"
  cargo build --locked --package ongoing-testkit --bin scripted-model >&2
  export OG_SCRIPTED_MODEL=$CARGO_TARGET_DIR/debug/scripted-model
}

# Everything that `ongoing serve` needs. Sets OG_BINARY.
prepare_release() {
  need_rust
  need_node
  need_docker
  need_base_image
  build_release
  step "Preparing the sandbox image"
  "$OG_BINARY" image >&2
}
