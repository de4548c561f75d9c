"""The suite that a command line or a task's arguments ask for."""

from collections.abc import Sequence

from holdfire.datasets.bbox.suite import Suite, load_suite, single_target
from holdfire.errors import InputError
from holdfire.files.text import user_path


def choose_suite(
    suite: str | None = None,
    image: str | None = None,
    target: str | None = None,
    gold_box: Sequence[float | str] | str | None = None,
    *,
    need_images: bool = True,
) -> Suite:
    """A suite file, one image with its target and gold box, or else the bundled suite."""
    single = {"--image": image, "--target": target, "--gold-box": gold_box}
    given = [flag for flag, value in single.items() if value is not None]
    if not given:
        return load_suite(user_path(suite) if suite else None, need_images=need_images)
    if suite:
        raise InputError(f"--suite and {given[0]} cannot be used together. Give a suite or a single image.")
    if image is None or target is None or gold_box is None:
        missing = " and ".join(flag for flag in single if flag not in given)
        raise InputError(f"A single image needs --image, --target and --gold-box Y1 X1 Y2 X2. Add {missing}.")
    return single_target(user_path(image), target, gold_box)


def spread(suite: Suite, limit: int | None) -> Suite:
    """At most `limit` targets, from all over the suite rather than from its first screenshots."""
    count = len(suite.targets)
    if limit is None or limit >= count:
        return suite
    return suite.part(suite.targets[at * count // limit] for at in range(limit))
