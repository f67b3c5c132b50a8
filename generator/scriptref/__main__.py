"""The entry point. It imports nothing until it can answer Ctrl-C quietly."""


def run() -> int:
    try:
        from scriptref.cli import main

        return main()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    raise SystemExit(run())
