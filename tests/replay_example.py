"""A trace on one node of 4 devices, whose timelines are worked by hand.

            wide (3 devices)   whole (4)      small (1)     waits
fifo        0 to 100           100 to 150     150 to 180    0, 90, 130
backfill    0 to 100           100 to 150     20 to 50      0, 90, 0

`huge` never fits, and `odd` ends before it starts. With a second node, no job waits.
"""


def job(name, devices, arrives, lasts, **more):
    return {"name": name, "need": f"GROUP({devices})", "arrives": arrives, "lasts": lasts, **more}


NODE = {"nodes": [{"name": "gpu", "devices": 4}]}
TRACE = {
    **NODE,
    "queues": [{"name": "red"}],
    "requests": [
        job("small", 1, 20, 30, recorded_wait=600),
        job("wide", 3, 0, 100, queue="red", recorded_wait=0),
        job("odd", 1, 5, -5),
        job("huge", 5, 5, 10),
        job("whole", 4, 10, 50, queue="red", recorded_wait=300),
    ],
}
