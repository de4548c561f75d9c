"""The kinds of screen in the bundled grounding suite. Their words come from draw_screenshots.json."""

from collections.abc import Callable
from dataclasses import dataclass

from draw_screenshots_canvas import Canvas

TINTS = ("#f6e3d4", "#dcebdc", "#dde5f6", "#f3dfe9")


@dataclass(frozen=True)
class Words:
    title: str
    menu: list[str]
    icons: list[str]
    hint: str
    action: str
    rows: list[list[str]]


def _browser(canvas: Canvas, title: str) -> None:
    theme = canvas.theme
    canvas.rect(0, 0, canvas.width, 36, theme.line)
    canvas.rect(10, 6, 220, 40, theme.panel, 8)
    canvas.text(24, 22, title, 13)
    canvas.icon("close", 206, 15, 12)
    canvas.icon("plus", 242, 14, 14)
    canvas.rect(0, 36, canvas.width, 42, theme.panel)
    canvas.icons(["back", "forward", "reload"], 14, 48, 18, 32)
    canvas.field(f"https://{title.lower().replace(' ', '-')}.example/", 116, 42, canvas.width - 166, 30)
    canvas.icon("star", canvas.width - 78, 49, 16)
    canvas.icon("more", canvas.width - 34, 48, 18)
    canvas.rect(0, 78, canvas.width, 1, theme.line)


def _window(canvas: Canvas, words: Words) -> None:
    canvas.rect(0, 0, canvas.width, 96, canvas.theme.panel)
    canvas.text(canvas.width // 2, 16, words.title, 13, anchor="mm")
    canvas.icons(["minimise", "maximise", "close"], canvas.width - 102, 9, 14, 36)
    canvas.links(words.menu, 14, 42, 13, 20)
    canvas.icons(words.icons, 14, 67, 18, 34)
    canvas.button(words.action, canvas.width - 124, 61, 110, 28)
    canvas.field(words.hint, canvas.width - 380, 61, 240, 28)
    canvas.rect(0, 96, canvas.width, 1, canvas.theme.line)


def _phone(canvas: Canvas) -> None:
    canvas.text(24, 22, "10:24", 15)
    canvas.glyph("battery", canvas.width - 46, 10, 24)


def shop(canvas: Canvas, words: Words) -> None:
    theme, width = canvas.theme, canvas.width
    _browser(canvas, words.title)
    canvas.text(48, 116, words.title, 24, theme.accent)
    canvas.links(words.menu, 270, 117, 15)
    canvas.field(words.hint, width - 500, 98, 300)
    canvas.icons(words.icons, width - 166, 104, 24, 46)
    canvas.landscape(48, 156, width - 96, 220)
    headline, *products = words.rows
    canvas.rect(80, 190, 400, 152, theme.page, 10)
    canvas.text(104, 228, headline[0], 26)
    canvas.button(headline[1], 104, 266, 250, 52)
    card = (width - 72) // len(products)
    for index, (name, picture, price) in enumerate(products):
        x = 48 + index * card
        canvas.rect(x, 400, card - 24, 330, theme.page, 10, theme.line)
        canvas.rect(x + 12, 412, card - 48, 190, TINTS[index % len(TINTS)], 8)
        canvas.glyph(picture, x + card // 2 - 67, 452, 110, "#4a5160")
        canvas.mark(f"{name} picture", "icon", x + 12, 412, card - 48, 190)
        canvas.text(x + 16, 626, name, 17)
        canvas.text(x + 16, 652, price, 15, theme.faint)
        canvas.button(words.action, x + 12, 678, card - 48, 40, name=f"{name} button")


def dashboard(canvas: Canvas, words: Words) -> None:
    theme, width = canvas.theme, canvas.width
    _browser(canvas, words.title)
    canvas.rect(0, 79, 220, canvas.height, theme.panel)
    canvas.text(24, 116, words.title, 20, theme.accent)
    for index, label in enumerate(words.menu):
        canvas.text(28, 176 + index * 44, label, 15)
        canvas.mark(label, "text", 12, 156 + index * 44, 196, 40)
    canvas.field(words.hint, 252, 98, 420)
    canvas.icons(words.icons, width - 340, 105, 22, 44)
    canvas.button(words.action, width - 192, 98, 160)
    canvas.rect(252, 156, width - 284, 220, theme.page, 10, theme.line)
    canvas.text(272, 180, "Last 30 days", 15, theme.faint)
    for day in range(30):
        bar = 40 + day * 2 + day * len(words.title) * 7 % 53
        canvas.rect(276 + day * ((width - 324) // 30), 360 - bar, (width - 324) // 45, bar, theme.accent, 3)
    for index, cells in enumerate(words.rows):
        y = 400 + index * 48
        for column, cell in enumerate(cells):
            canvas.text(300 + column * (width - 420) // len(cells), y + 24, cell, 14, "" if index else theme.faint)
        canvas.rect(252, y + 47, width - 284, 1, theme.line)
        if index:
            canvas.checkbox(cells[0], 264, y + 16, on=index == 1)
            canvas.icon("pencil", width - 108, y + 15, 18, label=f"{cells[0]} pencil")
            canvas.icon("trash", width - 68, y + 15, 18, label=f"{cells[0]} trash")


def spreadsheet(canvas: Canvas, words: Words) -> None:
    theme, bottom = canvas.theme, canvas.height - 34
    _window(canvas, words)
    canvas.rect(0, 97, canvas.width, 26, theme.panel)
    canvas.rect(0, 97, 44, canvas.height, theme.panel)
    for column, x in enumerate(range(44, canvas.width, 130)):
        canvas.rect(x, 97, 1, canvas.height, theme.line)
        canvas.text(x + 65, 110, chr(ord("A") + column), 12, theme.faint, "mm")
        canvas.mark(f"column {chr(ord('A') + column)}", "text", x, 97, 130, 26)
    for row, y in enumerate(range(123, bottom, 26), start=1):
        canvas.rect(0, y, canvas.width, 1, theme.line)
        canvas.text(22, y + 13, str(row), 12, theme.faint, "mm")
    tabs, *table = words.rows
    for row, cells in enumerate(table):
        for column, cell in enumerate(cells):
            canvas.text(52 + column * 130, 136 + row * 26, cell, 13, "" if row else theme.accent)
            canvas.mark(cell, "text", 44 + column * 130, 123 + row * 26, 130, 26)
    canvas.rect(0, bottom, canvas.width, 34, theme.panel, edge=theme.line)
    canvas.icon("plus", canvas.links(tabs, 56, bottom + 17, 13, 32), bottom + 10, 14)
    canvas.icons(["zoom-out", "zoom-in"], canvas.width - 66, bottom + 9, 16, 32)


def studio(canvas: Canvas, words: Words) -> None:
    theme, side = canvas.theme, canvas.width - 300
    _window(canvas, words)
    canvas.rect(0, 97, 44, canvas.height, theme.panel)
    for index, tool in enumerate(["pointer", "crop", "pencil", "type", "ellipse", "zoom-in", "zoom-out"]):
        canvas.icon(tool, 13, 114 + index * 36, 18)
    canvas.landscape(124, 170, side - 204, canvas.height - 250)
    canvas.rect(side, 97, 300, canvas.height, theme.panel)
    sliders, layers = words.rows
    for index, name in enumerate(sliders):
        y, knob = 124 + index * 48, side + 60 + len(name) * 47 % 190
        canvas.text(side + 16, y, name, 13)
        canvas.rect(side + 16, y + 18, 268, 4, theme.line, 2)
        canvas.rect(knob, y + 13, 14, 14, theme.accent, 7)
        canvas.mark(f"{name} knob", "icon", knob, y + 13, 14, 14)
    top = 140 + len(sliders) * 48
    canvas.text(side + 16, top, "Layers", 13, theme.faint)
    for index, name in enumerate(layers):
        y = top + 20 + index * 36
        canvas.rect(side, y, 300, 1, theme.line)
        canvas.icon("eye", side + 16, y + 10, 16, label=f"{name} eye")
        canvas.links([name], side + 48, y + 18, 13)
        canvas.icon("lock", side + 268, y + 10, 16, label=f"{name} lock")


def settings(canvas: Canvas, words: Words) -> None:
    theme, width = canvas.theme, canvas.width
    _phone(canvas)
    canvas.icon("back", 18, 58, 24)
    canvas.text(width // 2, 70, words.title, 20, anchor="mm")
    canvas.field(words.hint, 16, 104, width - 32, 42)
    canvas.rect(16, 164, width - 32, len(words.rows) * 58, theme.panel, 12)
    for index, (name, state) in enumerate(words.rows):
        y = 164 + index * 58
        canvas.text(32, y + 29, name, 16)
        if index:
            canvas.rect(32, y, width - 64, 1, theme.line)
        if state in ("on", "off"):
            canvas.switch(name, width - 80, y + 15, on=state == "on")
        else:
            canvas.text(width - 56, y + 29, state, 15, theme.faint, "rm")
            canvas.glyph("next", width - 50, y + 20, 18, theme.faint)
            canvas.mark(name, "text", 16, y, width - 32, 58)
    canvas.button(words.action, 16, canvas.height - 150, width - 32, 52)
    canvas.rect(0, canvas.height - 72, width, 72, theme.panel)
    step = width // len(words.icons)
    canvas.icons(words.icons, step // 2 - 14, canvas.height - 54, 28, step)


def chat(canvas: Canvas, words: Words) -> None:
    theme, width = canvas.theme, canvas.width
    canvas.rect(0, 0, width, 100, theme.panel)
    _phone(canvas)
    canvas.icon("back", 16, 58, 24)
    canvas.links([words.title], 58, 70, 19)
    canvas.icons(words.icons, width - 42 * len(words.icons), 58, 24, 42)
    canvas.landscape(16, 120, 240, 160)
    canvas.mark("photo", "icon", 16, 120, 240, 160)
    for index, (sender, message) in enumerate(words.rows):
        mine, bubble, y = sender == "me", canvas.measure(message, 15) + 28, 296 + index * 52
        x = width - 16 - bubble if mine else 16
        canvas.rect(x, y, bubble, 40, theme.accent if mine else theme.panel, 16)
        canvas.text(x + 14, y + 20, message, 15, "white" if mine else "")
        canvas.mark(message, "text", x, y, bubble, 40)
    canvas.links(words.menu, 24, canvas.height - 104, 15, 28, theme.accent)
    canvas.rect(0, canvas.height - 76, width, 76, theme.panel)
    canvas.icon("camera", 14, canvas.height - 54, 26)
    canvas.field(words.hint, 54, canvas.height - 62, width - 110, 42)
    canvas.icon("send", width - 42, canvas.height - 54, 26, theme.accent)


def mail(canvas: Canvas, words: Words) -> None:
    theme, pane = canvas.theme, canvas.width // 2 + 60
    _browser(canvas, words.title)
    canvas.rect(0, 79, 200, canvas.height, theme.panel)
    canvas.button(words.action, 16, 98, 168, 44)
    for index, label in enumerate(words.menu):
        canvas.links([label], 28, 184 + index * 38, 15)
    canvas.field(words.hint, 216, 100, pane - 232)
    for index, (sender, subject) in enumerate(words.rows):
        y = 152 + index * 68
        canvas.rect(200, y, pane - 200, 1, theme.line)
        canvas.text(256, y + 22, sender, 15)
        canvas.text(256, y + 46, subject, 14, theme.faint)
        canvas.mark(subject, "text", 200, y, pane - 200, 68)
        canvas.checkbox(sender, 220, y + 26, on=index == 0)
        canvas.icon("star", pane - 40, y + 25, 18, theme.faint, f"{sender} star")
    canvas.rect(pane, 79, 1, canvas.height, theme.line)
    canvas.icons(words.icons, pane + 28, 108, 20, 44)
    canvas.text(pane + 28, 180, words.rows[0][1], 24)
    canvas.landscape(pane + 28, 220, 360, 220)
    canvas.mark("photo", "icon", pane + 28, 220, 360, 220)


def form(canvas: Canvas, words: Words) -> None:
    theme, x = canvas.theme, canvas.width // 2 + 60
    _browser(canvas, words.title)
    canvas.landscape(0, 79, canvas.width // 2, canvas.height - 79)
    canvas.text(x, 140, words.title, 28)
    for index, (label, hint) in enumerate(words.rows):
        canvas.text(x, 196 + index * 76, label, 14)
        canvas.field(hint, x, 212 + index * 76, 420, 40)
    y = 200 + len(words.rows) * 76
    canvas.icons(words.icons, x + 388, y - 54, 20, 30, theme.faint)
    canvas.checkbox(words.hint, x, y, on=False)
    canvas.text(x + 26, y + 8, words.hint, 14)
    canvas.button(words.action, x, y + 40, 420, 46)
    canvas.links(words.menu, x, y + 120, 14, colour=theme.accent)


def editor(canvas: Canvas, words: Words) -> None:
    theme = canvas.theme
    _window(canvas, words)
    files, code, tabs = words.rows
    canvas.rect(0, 97, 220, canvas.height, theme.panel)
    for index, name in enumerate(files):
        canvas.links([name], 24, 122 + index * 26, 13)
    for index, line in enumerate(code):
        canvas.text(258, 122 + index * 24, str(index + 1), 13, theme.faint, "rm")
        indent = len(line) - len(line.lstrip())
        canvas.links([line.strip()], 280 + 7 * indent, 122 + index * 24, 14, colour="" if indent else theme.accent)
    canvas.rect(220, canvas.height - 180, canvas.width, 180, theme.panel, edge=theme.line)
    canvas.links(tabs, 240, canvas.height - 160, 13)


def calendar(canvas: Canvas, words: Words) -> None:
    theme, column, hour = canvas.theme, (canvas.width - 70) // 5, (canvas.height - 140) // 10
    _window(canvas, words)
    for index, day in enumerate(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]):
        canvas.rect(70 + index * column, 97, 1, canvas.height, theme.line)
        canvas.links([day], 86 + index * column, 118)
    for index in range(10):
        canvas.rect(62, 140 + index * hour, canvas.width, 1, theme.line)
        canvas.text(56, 140 + index * hour, f"{8 + index}:00", 12, theme.faint, "rm")
    for index, (name, day, start, hours) in enumerate(words.rows):
        place = (74 + int(day) * column, 143 + (int(start) - 8) * hour, column - 8, int(hours) * hour - 5)
        canvas.rect(*place, TINTS[index % len(TINTS)], 6)
        canvas.text(place[0] + 10, place[1] + 16, name, 14, "#1f2430")
        canvas.mark(name, "text", *place)


def player(canvas: Canvas, words: Words) -> None:
    theme, width = canvas.theme, canvas.width
    _phone(canvas)
    canvas.icon("back", 18, 58, 24)
    canvas.icon("more", width - 42, 58, 24)
    canvas.landscape(24, 104, width - 48, 240)
    canvas.mark("cover", "icon", 24, 104, width - 48, 240)
    canvas.text(24, 378, words.title, 22)
    canvas.rect(24, 416, width - 48, 4, theme.line, 2)
    canvas.rect(width // 3, 409, 18, 18, theme.accent, 9)
    canvas.mark("knob", "icon", width // 3, 409, 18, 18)
    step = width // len(words.icons)
    canvas.icons(words.icons, step // 2 - 16, 452, 32, step)
    for index, (name, length) in enumerate(words.rows):
        y = 520 + index * 52
        canvas.rect(24, y, width - 48, 1, theme.line)
        canvas.text(24, y + 26, name, 16)
        canvas.text(width - 24, y + 26, length, 14, theme.faint, "rm")
        canvas.mark(name, "text", 24, y, width - 48, 52)


def keypad(canvas: Canvas, words: Words) -> None:
    theme, width = canvas.theme, canvas.width
    _phone(canvas)
    canvas.links(words.menu, 24, 70, 16)
    canvas.icons(words.icons, width - 42 * len(words.icons), 58, 24, 42)
    canvas.text(width - 24, 190, words.title, 44, anchor="rm")
    for row, keys in enumerate(words.rows):
        step = (width - 24) // len(keys)
        for column, key in enumerate(keys):
            x, y = 16 + column * step, canvas.height - 100 - (len(words.rows) - row) * 84
            canvas.rect(x, y, step - 8, 76, theme.panel, 14)
            canvas.text(x + step // 2 - 4, y + 38, key, 26, anchor="mm")
            canvas.mark(key, "text", x, y, step - 8, 76)
    canvas.button(words.action, 16, canvas.height - 92, width - 32, 56)


LAYOUTS: dict[str, Callable[[Canvas, Words], None]] = {
    layout.__name__: layout
    for layout in (shop, dashboard, mail, form, spreadsheet, studio, editor, calendar, settings, chat, player, keypad)
}
