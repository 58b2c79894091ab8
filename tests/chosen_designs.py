"""A grid whose designs can be worked out by hand, for the tests of how a choice is shown and stored.

Nothing is reused, so each of the 24 elements takes three words of DRAM and one MAC: 301 pJ. A layer of `n`
elements takes the longer of `n / fanout` and `3 n / bandwidth` cycles. Each MAC has 0.001 mm2.
"""

import copy as copying

from command_line import CHIP, copy

import cosa_lattice as cl

PRICED = copying.deepcopy(CHIP)
PRICED["accelerator"]["mac"]["area_um2"] = 1000
PRICED["accelerator"]["levels"][1]["area_um2"] = 0
PRICED["accelerator"]["clock"] = "1 GHz"
LAYERS = {"layers": [copy("a", 16), copy("b", 8)]}
ENERGY = 24 * 301
VARY = {"Buffer.fanout": [1, 2, 4, 8], "DRAM.shared_bandwidth": [3, 24]}
FLAGS = ("--vary", "Buffer.fanout=1,2,4,8", "--vary", "DRAM.shared_bandwidth=3,24", "--jobs", 1)
BEST = {"Buffer.fanout": "4", "DRAM.shared_bandwidth": "24"}
"""Within 0.004 mm2. It takes 6 cycles."""


def choose(*inputs, **options):
    return cl.design(*(inputs or (PRICED, LAYERS)), **{"vary": VARY, "max_area": 0.004, "jobs": 1, **options})
