"""Invented aerial photographs, cut from grounds that are known."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

SIDE = 128


def ground(seed, width=SIDE, height=SIDE):
    """A grey texture with detail at several scales, which no other seed shares."""
    rng = np.random.default_rng(seed)
    field = sum(gaussian_filter(rng.normal(size=(height, width)), sigma) * sigma for sigma in (1.5, 3, 6))
    return Image.fromarray((128 + 45 * field / (field.std() or 1)).clip(0, 255).astype(np.uint8))


def flight(seed, frames, step):
    """Frames along a strip, each `step` pixels beyond the last."""
    strip = ground(seed, SIDE + frames * step)
    return [strip.crop((number * step, 0, number * step + SIDE, SIDE)) for number in range(frames)]


def with_overlay(image, number):
    """A border, a crosshair, a time and a logo, which is in one of two places."""
    image = image.copy()
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, image.width - 1, image.height - 1), outline=0, width=6)
    draw.line((54, 64, 74, 64, 64, 64, 64, 54, 64, 74), 255)
    draw.text((8, 8), f"2024-06-30 12:{number % 60:02}", 255)
    draw.text((8, 108), "ALT 120m N 47.3", 255)
    image.paste(ground(10**6, 36, 24), (84, 30 + 45 * (number % 2)))
    return image


def orchard(seed, spacing=12):
    """Like crowns in straight rows. Only their noise and their offset tell two orchards apart."""
    rng = np.random.default_rng(seed)
    y, x = (np.mgrid[:SIDE, :SIDE] + rng.integers(4, size=(2, 1, 1))) % spacing - spacing / 2
    crowns = 130 * np.exp(-(x**2 + y**2) / 14)
    return Image.fromarray((60 + crowns + rng.normal(0, 5, crowns.shape)).clip(0, 255).astype(np.uint8))


def saved_nameless(images, folder, suffix="png"):
    """Their names, which say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(len(images))
    names = ["".join(rng.choice(list("ghijklmnopqrstuvwxyz"), 10)) + f".{suffix}" for _ in images]
    for name, image in zip(names, images, strict=True):
        image.save(folder / name)
    return names
