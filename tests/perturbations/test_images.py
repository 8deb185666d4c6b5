"""Images from files, folders and arrays, and their changes against Pillow's own."""

import base64
import io
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from harness import scenario
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

pytestmark = pytest.mark.usefixtures("asked_once")
PIXELS = np.pad(np.random.default_rng(0).integers(0, 256, (4, 16, 26, 3), np.uint8), [(0, 0), (2, 2), (2, 2), (0, 0)])
LEFT = "def m(rows): return [float(each[:, :9].mean()) for each in rows[rows.columns[0]]]\n"


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def seen_by_the_model(project, steps, column="image", **settings):
    seen = []
    project.model(lambda rows: seen.extend(rows[column]) or np.zeros(len(rows)), **settings)
    project.judge(f"{steps}Then the prediction should be 0").is_("passed")
    return seen


def arrays(project, images=PIXELS):
    np.savez(file := io.BytesIO(), x=images, digit=np.arange(len(images))[:, None], other=np.zeros(99))
    project.data(file.getvalue(), ending="npz")


@pytest.fixture
def folder(project):
    for n, pixels in enumerate(PIXELS):
        project.write(f"data/pets/{'cat' if n < 2 else 'dog'}/{n}.PNG", png(pixels))
    project.write("data/pets/cat/Thumbs.db", "")
    project.settings["data"]["d"] = {"path": "data/pets"}


def test_each_source_gives_the_same_images(project, folder):
    assert np.array_equal(seen_by_the_model(project, 'Given only rows where "label" is "dog" / '), PIXELS[2:])
    project.data("photo,n\npets/cat/0.PNG,1\ndata\\pets\\cat\\1.PNG,2\n", ending="csv")
    assert np.array_equal(seen_by_the_model(project, "", "photo", images=["Photo"]), PIXELS[:2])
    assert np.array_equal(
        seen_by_the_model(project, "Given these cases: / | photo | / | pets/dog/3.PNG | / ", "photo", images=["photo"]),
        PIXELS[3:],
    )
    assert seen_by_the_model(project, "", "photo")[0] == "pets/cat/0.PNG"
    project.judge('When "photo" is mirrored / Then the prediction should not change').is_("error", 'images = ["photo"]')
    arrays(project)
    assert np.array_equal(seen_by_the_model(project, 'Given only rows where "digit" is 1 / '), PIXELS[1:2])


def test_no_image_of_a_folder_is_skipped_and_a_transparent_one_lies_on_white(project, folder):
    project.write("data/pets/ant/ink.png", png(np.array([[[0, 0, 0, 255], [0, 0, 0, 0]]], np.uint8)))
    assert seen_by_the_model(project, "")[0].tolist() == [[[0, 0, 0], [255, 255, 255]]]
    project.write("data/pets/owl/1.heic", "?")
    project.judge("Then the prediction should be 0").is_("error", "owl/1.heic")


@pytest.mark.parametrize(
    "step", ["is 0.1% darker", 'is mirrored / And "image" is mirrored', "gets 0.001% noise in 2 ways"]
)
def test_a_change_that_moves_no_pixel(project, folder, step):
    project.judge(f'When "image" {step}').is_("error", "no image differs")


@pytest.mark.parametrize(
    ("step", "own"),
    [
        ("is rotated by 10 degrees", lambda image: image.rotate(10, Image.Resampling.BILINEAR)),
        ("is mirrored", ImageOps.mirror),
        ("is shifted left by 2 pixels", lambda image: np.roll(image, -2, axis=1)),
        ("is shifted down by 10%", lambda image: np.roll(image, 2, axis=0)),
        ("is 20% darker", lambda image: ImageEnhance.Brightness(image).enhance(0.8)),
        ("is made 50% brighter", lambda image: ImageEnhance.Brightness(image).enhance(1.5)),
        ("is blurred by 2 pixels", lambda image: image.filter(ImageFilter.GaussianBlur(2))),
        (
            'is mirrored / And "image" is shifted right by 1 pixel',
            lambda image: np.roll(ImageOps.mirror(image), 1, axis=1),
        ),
    ],
)
@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_a_change_is_pillows_own(project, step, own, scale):
    arrays(project, PIXELS * scale if scale < 1 else PIXELS)
    seen = np.array(seen_by_the_model(project, f'When "image" {step} / '))
    assert seen.dtype == (np.uint8 if scale == 1 else float)
    assert np.abs(seen / scale - [np.array(own(Image.fromarray(each))) for each in PIXELS]).max() <= 1.001


def test_random_changes_are_seeded_and_of_their_size(project):
    page = np.full((2, 100, 100), 200, np.uint8)
    page[:, 20:80, 20:80] = 100
    arrays(project, page)
    noisy = np.array(seen_by_the_model(project, 'When "image" gets 5% noise / '))
    assert (noisy - page.astype(float)).std() == pytest.approx(0.05 * 255, rel=0.03)
    assert np.array_equal(noisy, seen_by_the_model(project, 'When "image" gets 5% noise / '))
    tilted = np.array(seen_by_the_model(project, 'When "image" is shifted in perspective by 5% in 3 ways / '))
    assert len(np.unique(tilted, axis=0)) == 6
    assert (tilted[:, 27:73, 27:73] == 100).all() and (tilted[:, :13] == 200).all()


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ('When "image" is rotated by 0 degrees', "above 0"),
        ('When "image" is rotated by 5 degrees in 2 ways', "by up to"),
        ('When "label" is mirrored', "holds none"),
        ('When "image" gets a typo', "holds images"),
        ("Given these cases: / | image | / | cat/9.png |", 'In row 1, "image" holds "cat/9.png", which is no file'),
        ("Given these cases: / | image | / | ../../../outside.png |", "no file in the project"),
        ("Given these cases: / | image | / | cat/Thumbs.db |", "cannot be read as an image"),
        ('When "image" is missing', "has no image in 4 rows"),
    ],
)
def test_what_cannot_be_judged(project, folder, steps, says):
    (project.root.parent / "outside.png").write_bytes(png(PIXELS[0]))
    project.model(lambda rows: np.zeros(len(rows)))
    project.judge(f"{steps} / Then the prediction should be 0").is_("error", says)


def test_arrays_that_are_no_images(project):
    arrays(project, np.zeros((3, 4)))
    project.judge('Given the data "d"').is_("error", "one array of images", "x (3, 4)")
    arrays(project, np.array([{}]))
    project.judge('Given the data "d"').is_("error", "cannot be read as arrays")


def test_memory_stays_flat(project):
    project.write("big.png", png(np.eye(500, dtype=np.uint8)))

    def peak(count):
        project.data(pd.DataFrame({"photo": ["big.png"] * count}))
        project.model(lambda rows: np.zeros(len(rows)), images=["photo"])
        tracemalloc.start()
        project.judge('When "photo" is mirrored / Then the prediction should not change').is_("passed")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(400) < 1.2 * peak(80)


def test_the_card_shows_the_worst_pairs_and_no_image_that_the_scenario_does_not_name(project, folder):
    project.write("own.py", LEFT)
    project.configure(report="card.html", models={"m": {"function": "own:m"}})
    given = 'Given the model "m"', 'And the data "d"'
    mirrored = scenario("a", *given, 'When "image" is mirrored', "Then the prediction should not change")
    project.behave(f"Feature: F\n{mirrored}" + scenario("b", *given, "Then the prediction should be 0")).is_(
        1, ".PNG, mirrored"
    )
    (sheet,) = re.findall(r"image/png;base64,([^\"]+)", project.read("card.html"))
    before, after = np.split(
        np.array(Image.open(io.BytesIO(base64.b64decode(sheet))).convert("L"), float)[:164, :96], [100]
    )
    assert np.corrcoef(before[:64, ::-1].ravel(), after.ravel())[0, 1] > 0.9
    project.write("data/pets/dog/3.PNG", png(PIXELS[0]))
    project.mlbehave("release").is_(1, "data/pets (the data")
