"""Seeded Slurm clusters: their configuration, their jobs, and their dumps."""

import random

from clusters.slurm_servers import node_line

SHAPES = {
    "a": "Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=128000 Gres=gpu:a100:4,shard:16",
    "v": "Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=96000 Gres=gpu:v100:4,nic:2",
    "m": "Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=64000 Gres=gpu:a100:2,gpu:v100:2",
    "c": "Sockets=1 CoresPerSocket=12 ThreadsPerCore=1 RealMemory=32000",
}
CONSTRAINTS = ("ib", "r1|r2", "ib&r1", "r1|r2&ib", "ib&(r1|r3)", "[r1|r2|r3]")
# Each is one way to dump a cluster, by the names of the files.
DUMPS = {
    "details": {"nodes.txt": "scontrol -d show node", "jobs.txt": "scontrol -d show job"},
    "one-line": {"nodes": "scontrol -d -o show node", "jobs.out": "scontrol -d -o show job"},
    "plain": {"nodes.txt": "scontrol show node", "jobs.txt": "scontrol show job"},
    "json": {"sinfo.json": "sinfo --Node --json", "squeue.json": "squeue --json"},
    "scontrol-json": {"nodes": "scontrol --json show node", "jobs": "scontrol --json show job"},
}


def configuration(draw: random.Random):
    """The lines of slurm.conf, and the names of the nodes."""
    counts = {"a": draw.randint(3, 5), "v": draw.randint(2, 4), "m": draw.randint(1, 2), "c": 3}
    names = {shape: [f"{shape}{number:02}" for number in range(count)] for shape, count in counts.items()}
    lines = []
    for shape, nodes in names.items():
        for name in nodes:
            features = [draw.choice(["r1", "r2", "r3"]), *["ib"] * (draw.random() < 0.6)]
            lines.append(node_line(name, f"{SHAPES[shape]} Features={','.join(features)}"))
    for partition, shapes in {"gpu": "avm", "old": "v", "cpu": "cm", "closed": "c"}.items():
        nodes = ",".join(name for shape in shapes for name in names[shape])
        lines.append(
            f"PartitionName={partition} Nodes={nodes} Default={'YES' if partition == 'gpu' else 'NO'}"
        )
    return lines, [name for nodes in names.values() for name in nodes]


def job_options(draw: random.Random, nodes):
    """The options of sbatch for one job."""
    partition = draw.choice(["gpu", "gpu", "gpu", "old", "cpu", "old,cpu", "gpu,cpu"])
    count, tasks = draw.choice([1, 1, 1, 2, 2, 3]), draw.choice([1, 1, 2])
    options = [f"--partition={partition}", f"--nodes={count}", f"--cpus-per-task={draw.randint(1, 4)}"]
    options.append(draw.choice([f"--ntasks-per-node={tasks}", f"--ntasks={tasks * count}"]))
    options += draw.choice([[], ["--mem=8G"], ["--mem=20000"], ["--mem-per-cpu=2G"]] * 4 + [["--mem=0"]])
    if "cpu" not in partition:
        kind = draw.choice(["", "v100:", "a100:" if partition == "gpu" else ""])
        gpus = f"{kind}{draw.choice([1, 1, 2, 4])}"
        ways = [
            f"--gres=gpu:{gpus}",
            f"--gpus-per-node={gpus}",
            "--gres=gpu:1,nic:1",
            f"--gpus-per-task={kind}1",
        ]
        options.append(draw.choice(ways + [f"--gpus={gpus}"] * (count == 1)))
    for chance, option in (
        (0.3, f"--constraint={draw.choice(CONSTRAINTS)}"),
        (0.1, "--exclusive"),
        (0.15, f"--exclude={','.join(draw.sample(nodes, 3))}"),
        (0.15 * (count == 1), f"--nodelist={draw.choice(nodes)}"),
        (0.07, "--array=0-2"),
    ):
        if draw.random() < chance:
            options.append(option)
    return options


def fill(slurm, draw, nodes, running=8, waiting=25):
    """Starts some jobs, takes two nodes out of service, and submits held jobs."""
    for _ in range(running):
        slurm.submit(*job_options(draw, nodes))
    slurm.wait(
        lambda: "None" not in slurm.run("squeue", "--noheader", "--states=PENDING", "--format=%r").split(), 5
    )
    slurm.hold_all()
    idle = sorted(set(nodes).difference(*(used for _, used in slurm.jobs().values())))
    slurm.run("scontrol", "update", f"NodeName={draw.choice(nodes)}", "State=DRAIN", "Reason=bad fan")
    if idle:
        slurm.run("scontrol", "update", f"NodeName={draw.choice(idle)}", "State=DOWN", "Reason=State=IDLE")
    for _ in range(waiting):
        slurm.submit("--hold", *job_options(draw, nodes))
    slurm.submit("--hold", "--partition=closed")
    slurm.run("scontrol", "update", "PartitionName=closed", "State=DOWN")


def dump(slurm, way="details", also=("partition",)):
    """A new folder with a dump of the cluster."""
    folder = slurm.folder / f"dump-{len(list(slurm.folder.glob('dump-*')))}"
    folder.mkdir()
    for name, command in (DUMPS[way] | {each: f"scontrol show {each}" for each in also}).items():
        (folder / name).write_text(slurm.run(*command.split()))
    return folder
