"""`python -m holdfire`."""

from holdfire.cli.main import holdfire

if __name__ == "__main__":
    holdfire(prog_name="holdfire")
