"""The program's entry. Importing the commands takes long enough for a Ctrl-C to fall into it."""

import sys


def main() -> None:
    try:
        from boltztune.cli.start_up import quick_start

        with quick_start():
            from boltztune.cli import app

            app.main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
