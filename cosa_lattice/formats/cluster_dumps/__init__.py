"""What cluster tools print: `kubectl` and `nvidia-smi`."""
