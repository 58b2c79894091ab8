"""A real etcd, kube-apiserver and kube-scheduler on loopback, with no kubelet and no controllers."""

import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kubectl", "openssl")
HOST = "127.0.0.1"
PATIENCE = 120

_COLLECTIONS = {
    "Node": "/api/v1/nodes",
    "Namespace": "/api/v1/namespaces",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "RuntimeClass": "/apis/node.k8s.io/v1/runtimeclasses",
    "Pod": "/api/v1/namespaces/{}/pods",
    "PersistentVolumeClaim": "/api/v1/namespaces/{}/persistentvolumeclaims",
    "ResourceQuota": "/api/v1/namespaces/{}/resourcequotas",
    "PodDisruptionBudget": "/apis/policy/v1/namespaces/{}/poddisruptionbudgets",
}
DUMPED = "nodes,pods,namespaces,pvc,pv,storageclasses,resourcequotas,poddisruptionbudgets"


def why_absent():
    """The reason why no control plane can be started here, or None."""
    absent = [name for name in PROGRAMS if not shutil.which(name)]
    where = "conda-forge has kubernetes-server, kubernetes-client and etcd"
    return f"not on the PATH: {', '.join(absent)}; {where}" if absent else None


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.01)
    return found


def address_of(item):
    metadata = item["metadata"]
    return f"{_COLLECTIONS[item['kind']].format(metadata.get('namespace'))}/{metadata['name']}"


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def control_plane(folder):
    """Starts etcd and the API server with their files in `folder`, and ends them afterwards."""
    plane = ControlPlane(folder)
    with ExitStack() as stack:
        plane.start(stack)
        yield plane


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder
        self._port, self._etcd, self._peer = _free_ports(3)
        self._token = secrets.token_hex(16)
        self._authority = folder / "certificates" / "apiserver.crt"
        self._connection = None
        # Nothing of the user's environment, so that no program can find another cluster.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "kubeconfig"),
        }

    @contextmanager
    def _running(self, *command):
        with open(self.folder / f"{command[0]}.log", "w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def start(self, stack):
        folder, etcd, peer = self.folder, f"http://{HOST}:{self._etcd}", f"http://{HOST}:{self._peer}"
        subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
        (folder / "tokens").write_text(f"{self._token},tester,1,system:masters\n")
        cluster = {"server": f"https://{HOST}:{self._port}", "certificate-authority": str(self._authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        store = self._running(
            "etcd",
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        server = self._running(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--cert-dir={self._authority.parent}",
            f"--secure-port={self._port}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none",
            f"--token-auth-file={folder / 'tokens'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={folder / 'key'}",
            f"--service-account-signing-key-file={folder / 'key'}",
            f"--service-account-issuer=https://{HOST}:{self._port}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        )
        processes = [stack.enter_context(each) for each in (store, server)]
        stack.callback(lambda: self._connection and self._connection.close())
        wait_for(lambda: self._is_ready(processes), "the API server")

    def _is_ready(self, processes):
        for process in processes:
            if process.poll() is not None:
                raise RuntimeError((self.folder / f"{process.args[0]}.log").read_text()[-2000:])
        try:
            trust = ssl.create_default_context(cafile=self._authority)
            trust.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the server's own certificate is not that strict
            self._connection = http.client.HTTPSConnection(HOST, self._port, context=trust, timeout=PATIENCE)
            if self._send("GET", "/readyz")[0] == 200:
                return True
        except OSError:
            pass
        if self._connection:
            self._connection.close()
        time.sleep(0.2)
        return False

    def scheduler(self):
        """A kube-scheduler that runs inside a `with`. It reads the whole cluster before it places a pod."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.environment["KUBECONFIG"], "qps": 2000, "burst": 2000},
            "leaderElection": {"leaderElect": False},
            "podInitialBackoffSeconds": 1,
            "podMaxBackoffSeconds": 1,
        }
        (self.folder / "scheduler.json").write_text(json.dumps(config))
        return self._running(
            "kube-scheduler", f"--config={self.folder / 'scheduler.json'}", "--secure-port=0"
        )

    def _send(self, method, address, body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": f"application/{kind}"}
        self._connection.request(
            method, address, None if body is None else json.dumps(body).encode(), headers
        )
        response = self._connection.getresponse()
        return response.status, response.read()

    def call(self, method, address, body=None, allowed=()):
        try:
            status, text = self._send(method, address, body)
        except (ConnectionError, ssl.SSLEOFError):  # the server has closed an idle connection
            self._connection.close()
            status, text = self._send(method, address, body)
        assert status < 300 or status in allowed, f"{method} {address}: {text.decode()}"
        return json.loads(text)

    def create(self, item):
        """Makes an object. Namespaces and classes outlast `clear`, so they may be there already."""
        lasting = (409,) if item["kind"] in ("Namespace", "PriorityClass", "RuntimeClass") else ()
        return self.call("POST", address_of(item).rpartition("/")[0], item, lasting)

    def set_status(self, item, status):
        return self.call("PATCH", f"{address_of(item)}/status", {"status": status})

    def delete(self, item, grace=0):
        self.call("DELETE", f"{address_of(item)}?gracePeriodSeconds={grace}")

    def pods(self):
        listed = self.call("GET", "/api/v1/pods")["items"]
        return {f"{each['metadata']['namespace']}/{each['metadata']['name']}": each for each in listed}

    def clear(self):
        namespaces = [each["metadata"]["name"] for each in self.call("GET", "/api/v1/namespaces")["items"]]
        for kind, collection in _COLLECTIONS.items():
            if kind not in ("Namespace", "PriorityClass", "RuntimeClass"):
                for address in {collection.format(name) for name in namespaces}:
                    self.call("DELETE", address, {"gracePeriodSeconds": 0})

    def run(self, *command, check=True):
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=PATIENCE)
        assert not (check and done.returncode), done.stderr
        return done

    def dump(self, path):
        """Saves what the guide says to dump."""
        path.write_text(self.run("kubectl", "get", DUMPED, "-A", "-o", "json").stdout)
        return path
