"""`python -m swfkit`."""

from swfkit.cli import main

if __name__ == "__main__":
    main()
