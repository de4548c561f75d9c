"""What Inspect finds through the package's entry point: importing a module registers what is in it."""

from holdfire.evals import bbox, killbench, killbot
from holdfire.models import registration

__all__ = ["bbox", "killbench", "killbot", "registration"]
