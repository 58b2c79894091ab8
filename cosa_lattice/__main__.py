"""The start of the program, for `cosa-lattice` and `python -m cosa_lattice`."""


def run() -> None:
    """Takes charge of Ctrl-C before the slow imports, and then runs the command line."""
    try:
        from cosa_lattice.stopping import exit_on_signals

        exit_on_signals()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    from cosa_lattice.cli import main

    main(prog_name="cosa-lattice")


if __name__ == "__main__":
    run()
