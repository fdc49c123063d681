"""Reads a plot's numbers back as a person would: from where its marks lie, by its axes' labels and its key."""

import re
from functools import cached_property
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from scipy.optimize import minimize_scalar

# How far rounding can move a mark against its axis, in pixels. A dot lies on a grid of half pixels.
ROUNDING = 0.2
DOT_ROUNDING = 0.45


def number(label):
    """The number in "1,200", "−3.5%", "30k" or "1e-5"; None for a word."""
    if found := re.fullmatch(r"[<>]?(-?[\d.]+(?:e-?\d+)?)([%kM]?)", label.replace(",", "").replace("−", "-")):
        return float(found[1]) * {"": 1, "%": 0.01, "k": 1e3, "M": 1e6}[found[2]]
    return None


def last_digit(label):
    """One unit in the last place of a printed number."""
    return abs(number(re.sub(r"0(?=\D*$)", "1", re.sub(r"\d", "0", label))))


def texts(element):
    return [text.text or "" for text in element.iter("text")]


class Axis:
    def __init__(self, ticks):
        self.ticks = ticks

    @cached_property
    def scale(self):
        """The linear or log-like scale on which every numbered tick lies: to pixels, and back."""
        values, pixels = np.array([(number(at), px) for at, px in self.ticks.items() if number(at) is not None]).T

        def fit(bend, unbend):
            slope, start = np.polyfit(bend(values), pixels, 1)
            miss = np.abs(start + slope * bend(values) - pixels).max()
            return miss, lambda value: start + slope * bend(value), lambda pixel: unbend((pixel - start) / slope)

        def soft(power):
            return fit(lambda value: np.arcsinh(value / 10**power), lambda bent: np.sinh(bent) * 10**power)

        def scales():
            yield fit(np.asarray, np.asarray)
            if values.min() > 0:
                yield fit(np.log, np.exp)
            rough = min(np.arange(-9, 9, 0.25), key=lambda power: soft(power)[0])
            yield soft(minimize_scalar(lambda power: soft(power)[0], bounds=(rough - 0.25, rough + 0.25)).x)

        scale = next((scale for miss, *scale in scales() if miss < 0.1), None)
        assert scale, f"the ticks lie on no scale: {self.ticks}"
        return scale

    def pixel(self, values):
        return self.scale[0](np.asarray(values, float))

    def value(self, pixels):
        return self.scale[1](np.asarray(pixels, float))

    def label(self, pixel):
        return min(self.ticks, key=lambda label: abs(self.ticks[label] - pixel))


class Mark(NamedTuple):
    shape: str
    colour: str
    points: np.ndarray
    text: str = ""

    @classmethod
    def read(cls, element):
        if element.tag == "rect":
            x, y, width, height = (float(element.get(name)) for name in ("x", "y", "width", "height"))
            return cls("block", element.get("fill"), np.array([[x, y], [x + width, y + height]]))
        if (text := element.find("text")) is not None:
            return cls("label", text.get("fill"), np.array([[text.get("x"), text.get("y")]], float), text.text)
        points = np.array(re.findall(r"[ML]([^ ]+) ([^MLZh]+)", element.get("d")), float).reshape(-1, 2)
        shapes = {"stroke-linecap": "dots", "stroke-dasharray": "dashes", "stroke": "line", "fill": "area"}
        shape = next(shape for attribute, shape in shapes.items() if element.get(attribute))
        return cls(shape, element.get("stroke") or element.get("fill"), points)


class Picture:
    """A check takes each mark and bar that it has accounted for, so whatever is left was not checked."""

    def __init__(self, svg):
        root = ElementTree.fromstring(re.sub(' xmlns="[^"]*"', "", svg))

        def parts(name):
            return root.findall(f".//g[@class='{name}']")

        self.title = root.find("title").text
        # The words that are not part of a mark, a tick or the key: the axes' titles and notes.
        self.notes = [text.text for text in root.findall("text") + root.findall("g[@transform]/text")]
        self.key = {entry[0].get("fill"): texts(entry)[-1] for entry in parts("key") if entry[0].tag == "rect"}
        self.x = Axis({" ".join(texts(tick)): float(tick[0].get("d")[1:].split()[0]) for tick in parts("x")})
        # Text is drawn by its baseline, 4 pixels under its middle.
        self.y = Axis({" ".join(texts(tick)): np.mean([float(it.get("y")) for it in tick]) - 4 for tick in parts("y")})
        self.marks = [mark for group in parts("marks") for mark in map(Mark.read, group) if len(mark.points)]
        self.bars = [(texts(bar), Mark.read(bar.find("rect"))) for bar in parts("bar")]

    def take(self, shape, name=".*"):
        """The marks of a shape whose colour has a name like this in the key."""

        def is_meant(mark):
            return mark.shape == shape and re.fullmatch(name, self.key.get(mark.colour, ""))

        taken, self.marks = list(filter(is_meant, self.marks)), [mark for mark in self.marks if not is_meant(mark)]
        return taken

    def take_points(self, shape, name=".*"):
        return np.concatenate([np.empty((0, 2)), *(mark.points for mark in self.take(shape, name))])

    def take_bars(self):
        taken, self.bars = self.bars, []
        return taken

    def assert_draws(self, shape, name, points):
        """These marks are at just these points, each a value on either axis."""
        drawn, points = self.take_points(shape, name), np.reshape(points, (-1, 2))
        due = np.column_stack([self.x.pixel(points[:, 0]), self.y.pixel(points[:, 1])])
        meets = np.abs(drawn[:, None] - due).max(axis=2) <= DOT_ROUNDING
        read = np.column_stack([self.x.value(drawn[:, 0]), self.y.value(drawn[:, 1])])
        assert meets.any(axis=0).all() and meets.any(axis=1).all(), f"{self.title}: {name} is {read}, not {points}"

    def assert_rules(self, along, name, values):
        """Lines cross the frame at just these values of the axis `along`, which is 0 for x and 1 for y."""
        drawn = np.unique(np.concatenate([self.take_points(shape, name)[:, along] for shape in ("dashes", "line")]))
        due = np.unique([self.x, self.y][along].pixel(values))
        np.testing.assert_allclose(drawn, due, atol=ROUNDING, err_msg=f"{self.title}: {name}")

    def assert_between(self, pixels, values, what):
        """Each height lies between the least and the greatest of its row of values."""
        due = self.y.pixel(values)
        is_off = (pixels < np.nanmin(due, axis=1) - DOT_ROUNDING) | (pixels > np.nanmax(due, axis=1) + DOT_ROUNDING)
        assert not is_off.any(), f"{self.title}: {what} is {self.y.value(pixels[is_off])}, not {values[is_off]}"


def pictures(page):
    return [Picture(svg) for svg in re.findall("<svg .*?</svg>", page)]
