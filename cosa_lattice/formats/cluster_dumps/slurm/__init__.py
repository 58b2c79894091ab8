"""Slurm: what scontrol, sinfo and squeue print, and the script that applies a plan."""
