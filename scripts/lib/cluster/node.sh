#!/usr/bin/env bash
# The test cluster's first process, as root in new namespaces: node.sh FOLDER OWNER_ID
set -euo pipefail

folder=$1 owner=$2 here=$(cd "$(dirname "$0")" && pwd)
address=10.213.0.10 pods=10.213.1.0/24 services=10.213.2.0/24
volumes=200
export KUBECONFIG=$folder/admin.kubeconfig KUBECACHEDIR=$folder/kubectl
cd "$folder"

# beside NAME ARGUMENTS...
beside() { "$@" >"$(basename "$1").log" 2>&1 & }
await() { until "$@" >/dev/null 2>&1; do sleep 0.3; done; }

isolate() {
  # Until /proc is replaced, it tells the id by which the machine knows this process.
  local id place setting
  read -r id _ </proc/self/stat
  mount -t proc proc /proc
  for place in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$place"; done
  # The kubelet would change these for the whole machine. It gets copies.
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /
  echo "$id" >pid

  await ip link show eth0
  ip link set lo up
  ip address add "$address/24" dev eth0
  ip link set eth0 up
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl genrsa -out accounts.key 2048
  beside etcd --data-dir /var/lib/etcd
  beside kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$address" --cert-dir certs \
    --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range "$services" \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file accounts.key \
    --service-account-signing-key-file accounts.key --kubelet-preferred-address-types Hostname
  await test -s certs/apiserver.key
  kubectl config set-cluster test --server "https://$address:6443" \
    --certificate-authority certs/apiserver.crt --embed-certs
  kubectl config set-credentials test --token "$token"
  kubectl config set-context test --cluster test --user test
  kubectl config use-context test
  await kubectl get --raw /readyz

  local alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --kube-api-qps 200)
  beside kube-controller-manager "${alone[@]}" --root-ca-file certs/apiserver.crt \
    --service-account-private-key-file accounts.key --flex-volume-plugin-dir /run/plugins
  beside kube-scheduler "${alone[@]}"
}

start_node() {
  mkdir cni
  cat >cni/bridge.conflist <<END
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": { "type": "host-local", "subnet": "$pods" } }] }
END
  cat >containerd.toml <<END
version = 2
root = "$folder/containerd"
grpc = { address = "$folder/containerd.sock", uid = $owner }
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/ongoing-base:test"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$folder/cni" }
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
containerRuntimeEndpoint: unix://$folder/containerd.sock
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: { memory.available: 0%, nodefs.available: 0%, imagefs.available: 0% }
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
singleProcessOOMKill: true
volumePluginDir: /run/plugins
END
  beside containerd --config containerd.toml
  await test -S containerd.sock
  beside kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --root-dir "$folder/kubelet" \
    --hostname-override localhost --node-ip "$address"
  await kubectl get node localhost
  beside kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override localhost --proxy-mode nftables \
    --cluster-cidr "$pods" --conntrack-max-per-core 0
  beside "$here/enforce.py" "$pods"
}

# There is no provisioner, and a volume is used only once.
add_volumes() {
  local number
  cat <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: local, annotations: { storageclass.kubernetes.io/is-default-class: "true" } }
provisioner: kubernetes.io/no-provisioner
END
  for number in $(seq "$volumes"); do
    mkdir -p "volumes/$number/lost+found"
    cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: local-$number }
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  capacity: { storage: 100Gi }
  local: { path: "$folder/volumes/$number" }
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [
    { key: kubernetes.io/hostname, operator: In, values: [localhost] }] }] } }
END
  done
}

isolate
start_control_plane
start_node
add_volumes | kubectl create --filename - >/dev/null
await kubectl wait --for condition=Ready node/localhost
chown "$owner" "$KUBECONFIG"
touch ready
wait
