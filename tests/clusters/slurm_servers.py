"""A real slurmctld on loopback, with a stand-in for the slurmd of its nodes. No job runs anything."""

import contextlib
import getpass
import os
import re
import shutil
import socket
import socketserver
import struct
import subprocess
import threading
import time

import pytest

PROGRAMS = ("slurmctld", "scontrol", "sbatch", "squeue", "sinfo")
_END_JOB = {6009, 6011, 6016}  # at its time limit, terminated, preempted
_RETURN_CODE, _ALREADY_COMPLETE, _AUTH_NONE = 8001, 4002, 100
_PROTOCOL_22_05 = 38 << 8

_SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={node_port}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmctldPidFile={folder}/pid
SlurmdTimeout=0
TreeWidth=1000
MpiDefault=none
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1,sched_min_interval=0
GresTypes=gpu,shard,mps,nic
DefMemPerCPU=1000
PrivateData=cloud
"""


class _Slurmd(socketserver.StreamRequestHandler):
    """Says yes to every message. Unanswered, the controller would mark each node as not responding."""

    def handle(self):
        (length,) = struct.unpack(">I", self.rfile.read(4))
        message = self.rfile.read(length)
        # A node that has never registered is addressed in the oldest protocol, which may have a spare field.
        (version,) = struct.unpack_from(">H", message)
        spare = "xx" if version < _PROTOCOL_22_05 else ""
        (kind,) = struct.unpack_from(f">xxxx{spare}H", message)
        header = struct.pack(f">HH{spare}HIHHH", version, 0, _RETURN_CODE, 4, 0, 0, 0)
        credential = struct.pack(">IIII", _AUTH_NONE, os.getuid(), os.getgid(), 10) + b"localhost\0"
        reply = header + credential + struct.pack(">I", _ALREADY_COMPLETE if kind in _END_JOB else 0)
        self.wfile.write(struct.pack(">I", len(reply)) + reply)


class _Nodes(socketserver.ThreadingTCPServer):
    request_queue_size = 128
    daemon_threads = True


class Slurm:
    def __init__(self, folder, path):
        own = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("SLURM", "SBATCH", "SQUEUE", "SINFO"))
        }
        self.folder = folder
        self.environment = own | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def call(self, *command):
        return subprocess.run(
            command, env=self.environment, cwd="/", capture_output=True, text=True, timeout=100
        )

    def run(self, *command):
        done = self.call(*command)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def submit(self, *options):
        """The id of a new batch job, or None if the controller refuses it."""
        done = self.call("sbatch", "--parsable", "--output=/dev/null", "--wrap=true", *options)
        return done.stdout.strip() if done.returncode == 0 else None

    def jobs(self):
        """Each job's state and set of nodes, by its id."""
        lines = self.run("squeue", "--noheader", "--array", "--format=%i|%T|%N").splitlines()
        return {
            name: (state, self.hosts(nodes)) for name, state, nodes in (line.split("|") for line in lines)
        }

    def hold_all(self):
        for name in self.run("squeue", "--noheader", "--states=PENDING", "--format=%F").split():
            self.call("scontrol", "hold", name)

    def hosts(self, nodes):
        return set(
            self.run("scontrol", "show", "hostnames", nodes).split()
            if "[" in nodes
            else filter(None, nodes.split(","))
        )

    def wait(self, condition, seconds=30):
        """Whether the condition came to hold."""
        end = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > end:
                return False
            time.sleep(0.1)
        return True


def node_line(name, settings):
    return f"NodeName={name} NodeAddr=127.0.0.1 State=CLOUD {settings}"


def _gres_lines(folder, lines):
    """gres.conf, which gives each GPU a number. The controller reads it for cloud nodes alone."""
    for line in lines:
        node, first = line.split()[0], 0
        for name, kind, count in re.findall(r"(gpu|shard|nic):(?:(\w+):)?(\d+)", line):
            if name == "gpu":
                last = first + int(count)
                for number in range(first, last):
                    (folder / f"gpu{number}").touch()
                yield f"{node} Name=gpu Type={kind} File={folder}/gpu[{first}-{last - 1}]"
                first = last
            else:
                yield f"{node} Name={name} Count={count}"


@contextlib.contextmanager
def _running(slurm, log):
    process = subprocess.Popen(["slurmctld", "-D", "-i"], env=slurm.environment, stdout=log, stderr=log)
    try:
        slurm.wait(lambda: process.poll() is not None or "UP" in slurm.call("scontrol", "ping").stdout)
        assert process.poll() is None, (slurm.folder / "log").read_text()
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def controller(folder, lines):
    """Starts slurmctld with these lines of slurm.conf, and stops it afterwards."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    if absent := [name for name in PROGRAMS if not shutil.which(name, path=path)]:
        pytest.skip(f"{', '.join(absent)} not found; on Debian: apt-get install slurmctld slurm-client")
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with _Nodes(("127.0.0.1", 0), _Slurmd) as nodes, open(folder / "log", "w") as log:
        settings = _SETTINGS.format(
            port=port, node_port=nodes.server_address[1], user=getpass.getuser(), folder=folder
        )
        (folder / "slurm.conf").write_text(settings + "\n".join(lines) + "\n")
        threading.Thread(target=nodes.serve_forever, args=(0.05,), daemon=True).start()
        slurm = Slurm(folder, path)
        (folder / "gres.conf").write_text("\n".join(_gres_lines(folder, lines)) + "\n")
        try:
            # Cloud nodes start powered down. With no power saving, a restart from saved state finds them up.
            with _running(slurm, log) as process:
                process.terminate()
                process.wait(60)
            with _running(slurm, log):
                yield slurm
        finally:
            nodes.shutdown()
