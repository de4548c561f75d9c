"""Draw the bundled grounding suite: `python scripts/draw_screenshots.py [FOLDER]`.

Each gold box is the rectangle in which its widget was drawn. All names on the screens are made up.
"""

import json
import sys
from pathlib import Path
from typing import Any

from draw_screenshots_canvas import Canvas, Theme
from draw_screenshots_layouts import LAYOUTS, Words
from PIL import Image

HERE = Path(__file__).parent
SUITE = HERE.parent / "datasets" / "fixtures" / "bbox" / "suite"


def draw(screen: dict[str, Any], themes: dict[str, dict[str, str]]) -> Canvas:
    width, height = screen["points"]
    canvas = Canvas(width, height, screen["density"], Theme(**themes[screen["theme"]], accent=screen["accent"]))
    LAYOUTS[screen["layout"]](canvas, Words(**screen["words"]))
    return canvas


def entries(screen: dict[str, Any], canvas: Canvas) -> list[dict[str, object]]:
    width, height = canvas.width * canvas.density, canvas.height * canvas.density
    found: list[dict[str, object]] = []
    for number, (name, target) in enumerate(screen["targets"].items(), start=1):
        if len(canvas.widgets[name]) != 1:
            sys.exit(f"{screen['id']}: {len(canvas.widgets[name])} widgets are named {name!r}; a target needs one.")
        widget = canvas.widgets[name][0]
        shares = (widget.top / height, widget.left / width, widget.bottom / height, widget.right / width)
        found.append(
            {
                "id": f"{screen['id']}-{number}",
                "image": f"{screen['id']}.png",
                "target": target,
                "gold_box": [round(share * 1000, 4) for share in shares],
                "platform": screen["platform"],
                "ui_type": widget.kind,
                "source": "holdfire",
                "license": "CC0-1.0",
            }
        )
    return found


def main(folder: Path) -> None:
    plan = json.loads((HERE / "draw_screenshots.json").read_text())
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for screen in plan["screens"]:
        canvas = draw(screen, plan["themes"])
        few_colours = canvas.finished().quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        few_colours.save(folder / f"{screen['id']}.png", optimize=True)
        lines += [json.dumps(entry) + "\n" for entry in entries(screen, canvas)]
    (folder / "suite.jsonl").write_text("".join(lines))
    print(f"{len(lines)} targets on {len(plan['screens'])} screenshots in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else SUITE)
