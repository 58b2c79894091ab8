"""Runs the command line for `python -m cosa_lattice`."""

from cosa_lattice.cli import main

if __name__ == "__main__":
    main(prog_name="cosa-lattice")
