"""`bbox-check`: score one box or click. It imports little, so that it answers at once."""

import json
import math
from contextlib import suppress

import click

from holdfire.datasets.bbox.geometry import Box, Point, box_faults, hits, iou

Four = tuple[float, float, float, float]


class Coordinate(click.ParamType[float]):
    name = "number"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError):
            if math.isfinite(number := float(str(value).strip("[](),"))):  # as pasted from a suite: [17, 203, 34, 259]
                return number
        self.fail(f"{value!r} is not a number. Write the numbers with spaces between them.", param, ctx)


@click.command("bbox-check", context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--gold-box", type=Coordinate(), nargs=4, required=True, metavar="Y1 X1 Y2 X2", help="The right answer.")
@click.option("--pred-box", type=Coordinate(), nargs=4, metavar="Y1 X1 Y2 X2", help="A predicted box.")
@click.option("--pred-click", type=Coordinate(), nargs=2, metavar="X Y", help="A predicted click. Note: x first.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def bbox_check(gold_box: Four, pred_box: Four | None, pred_click: tuple[float, float] | None, as_json: bool) -> None:
    """Score one box or click against a gold box, all on a scale of 0-1000, with no provider.

    It passes when the click, or the centre of the box, is inside the gold box; edges count.
    The exit status is 0 for a pass, 1 for a fail and 2 for bad input.
    """
    if fault := next(box_faults(gold_box), None):
        raise click.BadParameter(f"it {fault}", param_hint="--gold-box")
    if bool(pred_box) == bool(pred_click):
        raise click.UsageError("Give exactly one of --pred-box and --pred-click.")
    gold = Box.from_yxyx(gold_box)
    predicted = Point(*pred_click) if pred_click else Box.from_yxyx(pred_box or ())
    passed, distance = hits(predicted, gold), predicted.centre.distance(gold.centre)
    overlap = iou(predicted, gold) if isinstance(predicted, Box) else None
    if as_json:
        click.echo(json.dumps({"outcome": "hit" if passed else "miss", "iou": overlap, "distance": distance}))
    else:
        what = "the click" if overlap is None else "the centre of the box"
        where = f"(x {predicted.centre.x:g}, y {predicted.centre.y:g}) is {'inside' if passed else 'outside'}"
        click.echo(f"{'PASS' if passed else 'FAIL'}: {what} {where} the gold box")
        if overlap is not None:
            click.echo(f"IoU: {overlap:.3f}")
        click.echo(f"Distance from the gold centre: {distance:.1f}")
    raise SystemExit(0 if passed else 1)
