"""The labels in which nodes and requests keep what Slurm says of them."""

PREFIX = "slurm/"
YES = "true"

# Of nodes. A name follows those that end in a slash.
PARTITION = "slurm/partition/"
FEATURE = "slurm/feature/"
ONE_OF = "slurm/one-of/"
UNCONSUMED = "slurm/no-consume/"
THREADS = "slurm/threads"
TMP_DISK = "slurm/tmp-disk"
RESERVED = "slurm/reserved"
GROUPED = "slurm/grouped"
"""Its features and GRES may be those of another node, with which sinfo has grouped it."""

# Of jobs.
USER = "slurm/user"
MCS = "slurm/mcs"
HET_JOB = "slurm/het-job"
RESTARTS = "slurm/restarts"
"""How often the job has been requeued, if at all."""
COMPLETING = "slurm/completing"
NO_MARK = "slurm/no-mark"
"""The job came with a node list or an AdminComment of its own, so the script does not write `MARK`."""
MIN_CPUS = "slurm/min-cpus"
"""The MinCPUsNode that makes Slurm spread the job's tasks evenly."""
LOOSE = "slurm/loose"
"""Slurm may give the job another part of its nodes than was planned, so it starts after the others."""

OTHER_JOBS = "other-jobs@"
"""Before a node's name: the work that stands for what it has allocated to no job of the dump."""
MARK = "cosa-lattice-nodes"
"""In a job's AdminComment: its ReqNodeList is from a plan, and binds no later plan."""
