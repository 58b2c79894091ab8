"""Small records in the form that `scontrol show` prints. A key that is given None is left out."""


def _pairs(keys):
    return "".join(f"   {key}={value}\n" for key, value in keys.items() if value is not None)


def node(name, **keys):
    sizes = {"CPUAlloc": 0, "CPUTot": 8, "RealMemory": 64000, "AllocMem": 0, "ThreadsPerCore": 1}
    return f"NodeName={name}\n" + _pairs(
        sizes | {"Gres": "gpu:4", "State": "IDLE", "Partitions": "p", "CfgTRES": "cpu=8"} | keys
    )


def partition(name, **keys):
    return f"PartitionName={name}\n" + _pairs({"AllowGroups": "ALL", "PriorityTier": 1, "State": "UP"} | keys)


def job(number, on=None, name="job", array=None, details=None, **keys):
    ids = f"JobId={number} " + ("ArrayJobId={} ArrayTaskId={} ".format(*array) if array else "")
    late = {key: keys.pop(key) for key in list(keys) if "PerT" in key or key.startswith("TresPer")}
    early = {"Priority": 10, "JobState": "RUNNING" if on else "PENDING", "Reason": "None", "Requeue": 1}
    early |= {"BatchFlag": 1, "SubmitTime": "2025-03-01T00:00:00", "Partition": "p", "NodeList": on}
    early |= {"NumNodes": 1, "NumCPUs": 1, "NumTasks": 1, "CPUs/Task": 1, "MinMemoryCPU": "100M"}
    head = f"{ids}JobName={name}\n   UserId=ann(1000) GroupId=ann(1000) MCS_label=N/A\n"
    return head + _pairs(early | keys) + f"     {details}\n" * bool(details) + _pairs({"WorkDir": "/"} | late)
