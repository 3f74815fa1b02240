# shellcheck shell=bash
# A real one-node Kubernetes cluster for the tests. It has its own network, mount and process
# namespaces, so all that the machine gains is one network interface, which goes with it.

KUBERNETES_VERSION=1.34.3
ETCD_VERSION=3.4.16
KUBERNETES_TOOLS=$CACHE/kubernetes-$KUBERNETES_VERSION
NODE=$CACHE/cluster
# The first three bytes of the machine's and the node's addresses. `cluster/node.sh` has the rest.
NODE_NETWORK=10.213.0

# Everything that the cluster's tests need.
prepare_cluster() {
  need_rust
  need_node
  need_docker
  need_base_image
  need_postgres
  step "Building the cluster's tests"
  scripts/dev-assets runner >&2
  cargo build --locked --workspace --bin ongoing --test cluster >&2
  need_cluster
  grant_cluster_access
  load_cluster_images "$CARGO_TARGET_DIR/debug/ongoing"
}

# Exports what names the cluster. One that this starts is removed when the script ends.
need_cluster() {
  ! is_macos || die "the test cluster needs Linux."
  install_cluster_tools
  export OG_TEST_CLUSTER=$NODE PATH=$KUBERNETES_TOOLS/bin:$PATH
  node_runs || start_cluster
}

install_cluster_tools() {
  local conda
  need containerd containerd ""
  need ip iproute2 ""
  need nft nftables ""
  need openssl openssl ""
  need python3 python3 ""
  [ -x /usr/lib/cni/bridge ] || install_package containernetworking-plugins ""
  if [ ! -x "$KUBERNETES_TOOLS/bin/kubelet" ]; then
    conda=$(find_conda) || die "the test cluster needs micromamba. Install it, then run this again."
    step "Installing Kubernetes in $KUBERNETES_TOOLS"
    "$conda" create --yes --quiet --prefix "$KUBERNETES_TOOLS" --override-channels --channel conda-forge \
      "kubernetes-server=$KUBERNETES_VERSION" "kubernetes-client=$KUBERNETES_VERSION" "etcd=$ETCD_VERSION" >&2
  fi
}

cluster_admin() { kubectl --kubeconfig "$NODE/admin.kubeconfig" "$@"; }

# The id of the node's first process, which is recognized by its command line.
node_process() {
  local id
  id=$(cat "$NODE/pid" 2>/dev/null) && grep -qsF "$NODE" "/proc/$id/cmdline" && echo "$id"
}
node_runs() { node_process >/dev/null; }

start_cluster() {
  consent "Start a one-node Kubernetes cluster, with its data in $NODE"
  stop_cluster
  mkdir -m 700 "$NODE"
  at_exit stop_cluster
  as_root setsid -f unshare --net --mount --pid --fork --propagation slave \
    env PATH="$PATH" bash scripts/lib/cluster/node.sh "$NODE" "$(id -u)" </dev/null >"$NODE/node.log" 2>&1
  wait_until 30 node_runs || die "the node did not start: $(tail -n 5 "$NODE/node.log")"

  # Servers listen on these two addresses. The node routes nowhere else.
  as_root ip link add ongoing0 type veth peer name eth0 netns "$(node_process)"
  as_root ip address add "$NODE_NETWORK.1/24" dev ongoing0
  as_root ip address add "$NODE_NETWORK.2/24" dev ongoing0
  as_root ip link set ongoing0 up
  as_root ip route add "$NODE_NETWORK.0/22" via "$NODE_NETWORK.10"
  wait_until 300 node_has_settled
  [ -e "$NODE/ready" ] || die "the cluster did not come up: $(tail -n 5 "$NODE"/*.log)"
}

node_has_settled() { [ -e "$NODE/ready" ] || ! node_runs; }

# Applies the manifests' own service account and Role, which are all that the tests' servers get.
grant_cluster_access() {
  cluster_admin apply --filename deploy/kubernetes/namespaces.yaml --filename deploy/kubernetes/rbac.yaml >&2
  cp "$NODE/admin.kubeconfig" "$NODE/server.kubeconfig"
  kubectl --kubeconfig "$NODE/server.kubeconfig" config set-credentials test \
    --token "$(cluster_admin create token ongoing --namespace ongoing --duration 24h)" >&2
}

# load_cluster_images ONGOING_BINARY. There is no registry, so they go straight into the node.
load_cluster_images() {
  local commands made sandbox base container pause=localhost/ongoing-base:test
  step "Loading the sandbox image into the cluster"
  # `ongoing image` prints `docker tag NAME PUBLISHED_NAME`, and then how to push that.
  printf '%s\n' "[[regions]]" "id = 'test'" "[regions.kubernetes]" "namespace = 'test'" \
    "image = 'localhost/ongoing-sandbox'" "link_address = '$NODE_NETWORK.1:1'" >"$NODE/image.toml"
  commands=$("$1" --config "$NODE/image.toml" image)
  read -r _ _ made sandbox <<<"$commands"
  docker tag "$made" "$sandbox"
  # The bare base serves as every pod's pause image, and as a project's own base.
  base=${ONGOING_SANDBOX_BASE_IMAGE:-$(image_constant DEFAULT_BASE)}
  has_image "$base" || base=$(image_constant LOCAL_BASE)
  container=$(docker create --network none --entrypoint sleep "$base" infinity)
  docker commit "$container" "$pause" >/dev/null
  docker rm "$container" >/dev/null
  docker save "$sandbox" "$pause" | ctr --address "$NODE/containerd.sock" --namespace k8s.io images import - >&2
  docker rmi "$sandbox" "$pause" >/dev/null
}

stop_cluster() {
  local id
  [ -d "$NODE" ] || return 0
  if id=$(node_process); then
    say "Stopping the cluster"
    # The kernel ends every other process in its namespace, and then drops their mounts and links.
    as_root kill -KILL "$id"
    wait_until 60 test ! -e "/proc/$id"
    wait_until 60 test ! -e /sys/class/net/ongoing0
  fi
  # Only the empty ones can be removed.
  as_root find /sys/fs/cgroup -depth -type d -regex '.*/k8s\.io\(/.*\)?' -exec rmdir {} + 2>/dev/null || true
  as_root rm -rf --one-file-system "$NODE"
}
