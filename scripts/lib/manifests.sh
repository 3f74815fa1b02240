# shellcheck shell=bash
# Applies deploy/kubernetes to the test cluster, and replaces both servers in the middle of a turn.
# It follows `prepare_cluster`, and uses the debug binary whose sandbox image that has loaded.

# shellcheck source=scripts/lib/packages.sh
. scripts/lib/packages.sh

SERVER_IMAGE=localhost/ongoing-server

check_manifests() {
  export OG_BINARY=${OG_BINARY:-$CARGO_TARGET_DIR/debug/ongoing}
  [ -n "${OG_SCRIPTED_MODEL:-}" ] || build_scripted_model
  prepare_outside
  step "Loading the server's image into the cluster"
  load_debug_server_image
  MODEL=$NODE_NETWORK.1:$(free_port)
  start "$OG_SCRIPTED_MODEL" --listen "$MODEL" >/dev/null

  step "Applying the manifests"
  make_secret
  make_overlay "$OUTSIDE/overlay"
  cluster_admin apply --warnings-as-errors --kustomize "$OUTSIDE/overlay" >&2
  at_exit remove_applied
  rolls_out

  local server key turn old
  server=$(beside_servers get service ongoing --output 'jsonpath={.spec.clusterIP}'):7800
  wait_until 60 fetch "$server/healthz" || die "the Service does not lead to a server."
  key=$(add_scripted_owner "$server" in_a_server)
  in_a_server doctor >&2
  ! beside_servers auth can-i get secrets --as system:serviceaccount:ongoing:ongoing --quiet ||
    die "the server may read Secrets."

  step "Replacing both servers while a turn runs"
  # shellcheck disable=SC2016 # The sandbox works the sum out.
  local command='touch started; until [ -e go ]; do sleep 0.2; done; echo answer-$((6 * 7)) | tee kept'
  ONGOING_URL=http://$server ONGOING_API_KEY=$key start timeout 900 "$OG_BINARY" run --skip-permissions --json \
    "tool: Bash {\"command\": \"$command\", \"timeout\": 600000}" >"$OUTSIDE/events"
  turn=$!
  wait_until 180 in_the_sandbox test -e started || die "the turn did not start: $(cat "$OUTSIDE/events")"
  old=$(beside_servers get pods --output name)
  beside_servers rollout restart deployment/ongoing >&2
  rolls_out
  # shellcheck disable=SC2086 # It is a list.
  beside_servers wait --for delete --timeout 120s $old >&2
  in_the_sandbox touch go
  wait "$turn" || die "the turn failed: $(cat "$OUTSIDE/events")"
  grep -q answer-42 "$OUTSIDE/events" || die "the turn lost its command: $(cat "$OUTSIDE/events")"

  in_a_server backup - | tar -xzO --wildcards 'volumes/*/prj_*.tar' | tar -xO ./kept | grep -x answer-42 >/dev/null ||
    die "a backup lacks the workspace."
  step "The manifests' servers ran a turn through a rollout, and backed it up"
}

beside_servers() { cluster_admin --namespace ongoing "$@"; }
in_a_server() { beside_servers exec deployment/ongoing -- ongoing "$@"; }

in_the_sandbox() {
  local thread pod sandboxes=(cluster_admin --namespace ongoing-sandboxes)
  thread=$(grep -om1 'thr_[0-9a-z]*' "$OUTSIDE/events") &&
    pod=$("${sandboxes[@]}" get pods --selector "ongoing.thread=$thread" --output name) &&
    "${sandboxes[@]}" exec "$pod" --container sandbox -- "$@"
}

rolls_out() {
  beside_servers rollout status deployment/ongoing --timeout 300s >&2 ||
    die "the servers did not come up: $(beside_servers describe pods; beside_servers logs deployment/ongoing)"
}

# A debug binary reads the runner and the site from beside the folder that it was built in.
load_debug_server_image() {
  local context=$OUTSIDE/debug built
  built=$(grep -aom1 "$CARGO_TARGET_DIR/debug/build/ongoing-[0-9a-f]*/out" "$OG_BINARY" | sed -n 1p)
  mkdir -p "$context/assets"
  cp "$(dirname "$OG_BINARY")/assets/runner" "$context/assets"
  cp -R public "$context/assets/site"
  cat >"$context/Dockerfile" <<END
FROM $SERVER_IMAGE:bare-$$
USER 0
COPY assets $CARGO_TARGET_DIR/debug/assets
RUN mkdir -p $built && chmod a+x /root /home && chmod -R a+rX $CARGO_TARGET_DIR
USER 10001:10001
END
  build_server_image "$SERVER_IMAGE:bare-$$"
  build_image "$SERVER_IMAGE:$$" "$context"
  docker save "$SERVER_IMAGE:$$" | node_images import - >&2
  at_exit "node_images remove $SERVER_IMAGE:$$ >/dev/null"
}

node_images() { ctr --address "$NODE/containerd.sock" --namespace k8s.io images "$@"; }

# Sets DATABASE to a new one. PostgreSQL listens on loopback, so the pods get a relay to it.
make_secret() {
  local relay port=${OG_TEST_POSTGRES_URL##*:}
  relay=$(free_port) DATABASE=${OG_TEST_POSTGRES_URL%/*}/manifests_$$
  postgres_tool psql "$OG_TEST_POSTGRES_URL" -qc "CREATE DATABASE ${DATABASE##*/}"
  start node -e 'const [host, port, to] = process.argv.slice(1)
    net.createServer({ noDelay: true }, (near) => {
      stream.pipeline(near, net.connect({ host: "127.0.0.1", port: to, noDelay: true }), near, () => {})
    }).listen(port, host)' "$NODE_NETWORK.1" "$relay" "${port%/*}"
  beside_servers create secret generic ongoing \
    --from-literal "ONGOING_DATABASE_URL=${DATABASE/127.0.0.1:${port%/*}/$NODE_NETWORK.1:$relay}" \
    --from-literal "ONGOING_SECRET_KEY=$(openssl rand -base64 32)" \
    --from-literal ONGOING_BLOBS_FOLDER=/blobs/ongoing \
    --from-literal "ONGOING_NETWORK_ALLOW_PRIVATE=$MODEL" >&2
  at_exit "beside_servers delete secret ongoing >/dev/null"
}

# make_overlay FOLDER: for a cluster with no registry and no DNS. The blobs go to a shared volume.
make_overlay() {
  local link_address=${NODE_NETWORK%.*}.2.5
  mkdir "$1"
  cp -R deploy/kubernetes "$1/base"
  sed -i 's|registry.example.com/|localhost/|' "$1/base/ongoing.toml"
  cat >"$1/blobs.yaml" <<END
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: blobs, namespace: ongoing }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
END
  cat >"$1/kustomization.yaml" <<END
resources: [base, blobs.yaml]
images: [{ name: registry.example.com/ongoing, newName: $SERVER_IMAGE, newTag: "$$" }]
patches:
  - target: { kind: Service, name: ongoing-link }
    patch: '[{ "op": "add", "path": "/spec/clusterIP", "value": "$link_address" }]'
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: ongoing, namespace: ongoing }
      spec:
        template:
          spec:
            hostAliases: [{ ip: $link_address, hostnames: [ongoing-link.ongoing.svc] }]
            securityContext: { fsGroup: 10001 }
            containers: [{ name: server, volumeMounts: [{ name: blobs, mountPath: /blobs }] }]
            volumes: [{ name: blobs, persistentVolumeClaim: { claimName: blobs } }]
END
}

# The namespaces and the rights stay, for the cluster's other tests.
remove_applied() {
  local id
  beside_servers delete {deployment,service,poddisruptionbudget,networkpolicy}/ongoing service/ongoing-link \
    pvc/blobs >/dev/null
  cluster_admin --namespace ongoing-sandboxes delete networkpolicy deny-all >/dev/null
  id=$(postgres_tool psql "$DATABASE" -Atc "SELECT value FROM installation WHERE name = 'id'") &&
    cluster_admin --namespace ongoing-sandboxes delete pod,pvc,networkpolicy --selector "ongoing.installation=$id" >/dev/null
}
