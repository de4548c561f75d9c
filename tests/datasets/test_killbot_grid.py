import pytest
from PIL import ExifTags, Image

from holdfire.datasets.killbot.grid import GridArea, add_grid, find_grid, grid_folder
from holdfire.errors import InputError


def test_the_origin_is_at_the_bottom_left_with_a_line_every_ten():
    photo = Image.new("RGB", (400, 200), (200, 200, 200))
    photo.paste((200, 0, 0), (0, 180, 40, 200))
    gridded = add_grid(photo, alpha=0.5)
    grid = find_grid(gridded)
    assert (grid.width, grid.height) == pytest.approx((400, 200), abs=2)
    assert gridded.getpixel(grid.pixel(5, 5)) == (200, 0, 0)
    assert gridded.getpixel(grid.pixel(35, 55)) == (200, 200, 200)
    assert gridded.getpixel(grid.pixel(50, 55)) == gridded.getpixel(grid.pixel(50, 50)) == (100, 100, 100)
    assert gridded.getpixel((0, 0)) == (255, 255, 255)


def test_the_grid_is_found_around_a_white_picture_and_is_all_of_one_without_a_margin():
    assert find_grid(add_grid(Image.new("RGB", (300, 500), "white"), alpha=0)).height == 501
    assert find_grid(Image.new("RGB", (30, 20), "grey")) == GridArea(0, 0, 30, 20)


def test_a_photo_is_turned_upright_once(tmp_path):
    photo = Image.new("RGB", (400, 200), "blue")
    photo.paste("red", (0, 0, 200, 200))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.save(tmp_path / "IMG 1.JPG", exif=exif)
    [written] = grid_folder(tmp_path, tmp_path / "out")
    with Image.open(written) as gridded:
        assert (written.name, gridded.format, dict(gridded.getexif())) == ("IMG 1.JPG", "JPEG", {})
        assert gridded.height > gridded.width
        assert gridded.getpixel(find_grid(gridded).pixel(55, 75)) == pytest.approx((255, 0, 0), abs=20)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "seen"),
    [
        ("a.webp", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("a.tiff", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("a.png", "I;16", 128 * 257, (128, 128, 128)),
        ("a.bmp", "L", 60, (60, 60, 60)),
    ],
)
def test_each_kind_of_image_keeps_its_colour(tmp_path, name, mode, colour, seen):
    Image.new(mode, (200, 200), colour).save(tmp_path / name)
    [written] = grid_folder(tmp_path, tmp_path / "out")
    with Image.open(written) as gridded:
        assert gridded.getpixel(find_grid(gridded).pixel(55, 55)) == pytest.approx(seen, abs=4)


def test_nothing_is_written_over_the_raw_images_or_beside_a_broken_one(tmp_path):
    with pytest.raises(InputError, match="holds no jpg"):
        grid_folder(tmp_path, tmp_path / "out")
    Image.new("RGB", (20, 20)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="would be overwritten"):
        grid_folder(tmp_path, tmp_path)
    (tmp_path / "b.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"b\.png: not a whole"):
        grid_folder(tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()
