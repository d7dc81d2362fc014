"""Made-up series of the kinds that people forecast. This is the model's whole prior.

A series is a sum of parts, each present by chance and with a size drawn over orders of magnitude.
The sum is turned into something measurable, and then meets with incidents. Arrays are
[series, time], and the usual size of a random step is 1. The numbers here are beliefs, set wide
on purpose: from each history the network works out which of them hold.
"""

from typing import NamedTuple

import numpy as np

from crcnn_lib.pretrained.dice import Dice, autoregress, carry


class Calendar(NamedTuple):
    """A kind of time step, and how much of the training it gets."""

    seasons: tuple[int, ...]
    year: float  # steps in a year
    rows: int  # the longest history
    horizon: int  # the usual one
    share: float


CALENDARS = (
    Calendar((), 1, 50, 8, 0.13),  # years
    Calendar((), 12, 200, 16, 0.05),  # rows that are only numbered
    Calendar((), 250, 1000, 40, 0.03),
    Calendar((2,), 2, 60, 8, 0.01),  # half-years
    Calendar((4,), 4, 60, 10, 0.08),  # quarters
    Calendar((4,), 4, 200, 10, 0.05),
    Calendar((12,), 12, 70, 20, 0.10),  # months
    Calendar((12,), 12, 150, 20, 0.14),
    Calendar((12,), 12, 500, 26, 0.06),
    Calendar((52,), 52.18, 330, 26, 0.07),  # weeks
    Calendar((5, 260), 260.9, 1050, 25, 0.02),  # working days
    Calendar((5,), 260.9, 400, 25, 0.01),
    Calendar((7,), 365.25, 150, 28, 0.03),  # days
    Calendar((7,), 365.25, 700, 30, 0.05),
    Calendar((7, 364), 365.25, 1450, 35, 0.05),
    Calendar((24,), 8766, 330, 48, 0.02),  # hours
    Calendar((24, 168), 8766, 1100, 48, 0.08),
    Calendar((48, 336), 17532, 1400, 64, 0.015),  # half-hours
    Calendar((96, 672), 35064, 2700, 96, 0.005),
)


class Simulator(Dice):
    """Draws ``n`` series on one calendar."""

    def __init__(self, rng: np.random.Generator, calendar: Calendar, n: int, n_rows: int) -> None:
        super().__init__(rng, n, n_rows)
        self.calendar = calendar
        self.season = min(calendar.seasons, default=1)
        self.coarse = calendar.year <= 12  # economic series, in which trends matter most
        self.hourly = calendar.year > 400  # physical ones, which are smooth and come back
        self.pace = self.season / 6 if self.hourly else 1  # steps that act like one
        changing = np.exp(self.wander(self.size(3, 200)) * self.between(0, 0.6))
        self.restlessness = np.where(self.chance(0.5), changing, 1)
        self.heavy_tails = self.sometimes(0.5, self.between(0.5, 3))

    def draw(self) -> np.ndarray:
        """Return the series, with NaN for their gaps."""
        trading_days = self.season == 5 or self.calendar.year == 250
        market = self.chance(0.5 if trading_days else 0.03 if self.hourly else 0.12)  # only a walk
        trend = np.where(market, self.market(), self.trend())
        swings = np.where(market, 0, self.seasons() + self.cycles() + self.noise())
        return self.spoil(self.disrupt(self.measure(trend, swings)))

    # The parts

    def shocks(self) -> np.ndarray:
        """Noise that is wilder at some times, and now and then much larger."""
        usual = self.normal() * self.restlessness
        return usual * (1 + np.where(self.happens(0.06), self.heavy_tails, 0))

    def market(self) -> np.ndarray:
        """A price: a random walk, with at most a little momentum and drift."""
        momentum = self.sometimes(0.5, self.between(-0.1, 0.35))
        drift = self.sometimes(0.4, self.size(0.01, 0.3 if self.coarse else 0.05))
        return (carry(self.shocks(), momentum) + drift).cumsum(axis=1)

    def trend(self) -> np.ndarray:
        """A level that wanders, drifts, bends and jumps, and may be pulled back."""
        step = np.where(self.chance(0.7), self.size(0.15, 1.5), self.size(0.005, 0.15)) / self.pace
        momentum = self.sometimes(0.5, self.between(0, 0.85 if self.hourly else 0.6))
        moves = carry(self.shocks(), momentum) * (1 - momentum**2) ** 0.5 * step

        steepest = 3 / self.calendar.year**0.5
        upwards = self.sign(0.8)
        drift = upwards * self.size(steepest / 30, steepest)
        moves += self.sometimes(0.75 if self.coarse else 0.3, drift)
        bends = self.wander(self.size(3, 100) * self.pace) * self.size(0.05, 1)
        bends *= step + abs(drift)
        moves += self.sometimes(0.45 if self.coarse else 0.15, bends)
        jumps = self.events(self.size(0.003, 0.04) / self.pace) * self.size(1.5, 10)
        moves += self.sometimes(0.3, jumps)

        pulled_back = self.chance(0.65 if self.hourly else 0.15)
        kept = np.where(pulled_back, np.exp(-1 / self.size(2, 400)), 1)
        wandering = carry(moves, kept)

        # Some series follow a plain line, steep or flat, for as long as they are watched.
        slope = self.sign(0.55) * self.size(0.01, 5) / self.pace**2
        turn = self.sometimes(0.2, self.between(-2, 1.5)) * self.spell().cumsum(axis=1)
        line = self.sometimes(0.6, slope) * (self.time + turn)
        return np.where(self.chance(0.1 if self.coarse else 0.2), line, wandering)

    def cycles(self) -> np.ndarray:
        """Spells above or below the trend, waves of no fixed length, and shocks that fade."""
        memory = self.size(0.5, 12) * self.pace
        smoothness = self.sometimes(0.7 if self.hourly else 0.2, self.between(0.2, 0.8))
        spells = carry(self.wander(memory, self.shocks()), smoothness) * (1 - smoothness)

        period = self.size(4, 60) * self.pace
        kept = np.exp(-1 / (period * self.size(0.3, 8)))
        waves = autoregress(self.normal(), 2 * kept * np.cos(2 * np.pi / period), -(kept**2))

        shocks = self.events(self.size(0.002, 0.02) / self.pace) * self.size(3, 15)
        fading = carry(shocks, np.exp(-1 / self.size(1, 30)))
        spells = spells * self.size(0.5, 4) * self.pace**0.5
        total = self.sometimes(0.85 if self.hourly else 0.45, spells)
        total += self.sometimes(0.12, standardised(waves) * self.size(1, 10))
        return total + self.sometimes(0.12, fading)

    def noise(self) -> np.ndarray:
        """What leaves no trace in the next row. A yearly total has little of it."""
        usual = self.size(0.4, 2.5) / self.pace
        quiet = self.chance(0.6 if self.calendar.year == 1 else 0.25)
        return self.shocks() * np.where(quiet, usual * self.size(0.05, 0.5), usual)

    def seasons(self) -> np.ndarray:
        """The calendar's seasons, which may be absent."""
        if self.season == 1:
            return np.zeros((self.n, 1))
        pattern = self.changing_pattern()
        if self.hourly:
            pattern += self.days_off()
        elif self.calendar.year > 100:  # a holiday is like the weakest weekday
            holiday = self.happens(self.sometimes(0.4, self.size(0.01, 0.04)))
            pattern = np.where(holiday, np.quantile(pattern, 0.05, axis=1, keepdims=True), pattern)
        size = self.size(1, 25) if self.hourly else self.size(0.4, 25)
        total = self.sometimes(0.9 if self.hourly else 0.75, size) * pattern
        return total if self.coarse or self.hourly else self.with_year(total)

    def changing_pattern(self) -> np.ndarray:
        """A season whose strength and shape change from one round to the next."""
        season = self.season
        phase, cycle = self.time % season, self.time // season
        strength = 1 + self.wander(season * self.size(0.5, 40)) * self.size(0.01, 0.35)
        blend = self.wander(season * self.size(1, 60)) * self.size(0.01, 0.5)
        pattern = strength * self.shape(season)[:, phase] + blend * self.shape(season)[:, phase]

        # Each phase may also go its own way.
        steps = self.rng.normal(size=(self.n * season, cycle[-1] + 1))
        own = carry(steps, np.full((len(steps), 1), 0.95)).reshape(self.n, season, -1)
        own_size = self.sometimes(0.2 if self.hourly else 0.5, self.size(0.01, 0.15))
        return pattern + own_size * own[:, phase, cycle]

    def days_off(self) -> np.ndarray:
        """Weekends and holidays, whose hours have another level and another shape."""
        day = (self.time + self.rng.integers(7 * self.season)) // self.season
        holiday = self.rng.random((self.n, day[-1] + 1)) < self.sometimes(0.6, 0.03)
        week = self.shape(7)
        by_day = np.where(holiday[:, day], week.min(axis=1, keepdims=True), week[:, day % 7])
        by_hour = 1 + self.shape(self.season)[:, self.time % self.season] * self.size(0.2, 2.5)
        return self.sometimes(0.7, self.size(0.03, 0.7)) * by_day * by_hour

    def with_year(self, total: np.ndarray) -> np.ndarray:
        """Add the year's festivals to weeks or days, and to days its slow swing too."""
        year, weekly = self.calendar.year, self.season > 12
        time_of_year = (self.time % (self.season if weekly else year)).astype(int)
        length = int(time_of_year.max()) + 1 if len(self.time) > year else round(year) + 1
        if not weekly:
            total += self.sometimes(0.6, self.size(0.5, 8)) * self.shape(length)[:, time_of_year]
        total += self.sometimes(0.4, self.size(3, 40)) * self.peaks(length)[:, time_of_year]
        only_peaks = self.size(4, 40) * self.peaks(length)[:, time_of_year]
        return np.where(self.chance(0.08), only_peaks, total)

    def shape(self, length: int) -> np.ndarray:
        """One season's outline, [series, length]: smooth, ragged, or with a few odd phases."""
        harmonics = np.arange(1, min(length // 2, 12) + 1)
        heights = self.rng.normal(size=(2, self.n, len(harmonics)))
        heights /= harmonics ** self.between(0.5, 2.5)
        angles = 2 * np.pi * harmonics[:, None] * np.arange(length) / length
        outline = heights[0] @ np.cos(angles) + heights[1] @ np.sin(angles)
        if length <= 12:
            ragged, is_ragged = self.rng.normal(size=(self.n, length)), self.chance(0.35)
            ragged += 8 * self.sometimes(0.5, self.peaks(length))
            outline = np.where(is_ragged, ragged, outline)
        if length == 7:
            weekend = (np.arange(7) + self.rng.integers(7, size=(self.n, 1))) % 7 < 2
            working_week = outline * self.size(0.02, 0.5) - np.where(weekend, 2, 0)
            outline = np.where(self.chance(0.55), working_week, outline)
        return standardised(outline)

    def peaks(self, length: int) -> np.ndarray:
        """A few short festivals or closures in one season, [series, length]."""
        total, sign = np.zeros((self.n, length)), self.sign(0.65)
        for chance in 1, 0.6, 0.3:
            since = (np.arange(length) - self.rng.integers(length, size=(self.n, 1))) % length
            lasts = np.floor(self.size(1, max(length / 18, 1.5)))
            total += np.where(since < lasts, self.sometimes(chance, self.between(0.3, 1)), 0)
        return sign * total

    # From a sum of parts to what is observed

    def measure(self, trend: np.ndarray, swings: np.ndarray) -> np.ndarray:
        """Turn the parts into one of nine kinds of quantity."""
        trend = trend - trend[:, :1]
        kinds = (*self.amounts(trend, swings), *self.readings(standardised(trend + swings)))
        odds = (36, 25, 23, 9, 1, 3, 2, 1, 0) if self.coarse else (21, 17, 19, 14, 5, 7, 5, 5, 7)
        chosen = self.rng.choice(len(kinds), (self.n, 1), p=np.divide(odds, sum(odds)))
        return np.choose(chosen, kinds) * np.where(self.chance(0.03), -1, 1)

    def amounts(self, trend: np.ndarray, swings: np.ndarray) -> tuple[np.ndarray, ...]:
        """Positive quantities, in which all parts multiply, only the swings do, or all add up."""
        # One step as a share of the level, within what keeps the range believable.
        widest = np.minimum(0.9 / (swings.std(axis=1) + 1e-9), 7 / (np.ptp(trend, axis=1) + 1e-9))
        share = np.minimum(self.size(0.008, 0.2), widest[:, None] * self.between(0.3, 1))
        total, lowest = trend + swings, trend.min(axis=1, keepdims=True)
        growing = np.exp(np.minimum(share * total, 12))
        proportional = (1 + share * (trend - lowest)) * np.exp(np.minimum(share * swings, 5))
        far_from_zero = self.sometimes(0.15, self.size(1, 1000))
        return growing, proportional, far_from_zero + 1 + share * (total - lowest)

    def readings(self, standard: np.ndarray) -> tuple[np.ndarray, ...]:
        """Quantities that cross zero, rest on it, are counted, or stay within bounds."""
        signed = standard + self.rng.normal(size=(self.n, 1))
        resting = np.maximum(standard + self.between(-0.5, 1.5), 0) ** self.between(1, 1.6)
        rate = np.exp(np.minimum(standard, 4) * self.size(0.03, 1.2))
        counts = self.rng.poisson(rate * self.size(0.1, 50))
        orders = np.ceil(self.rng.gamma(self.size(1, 10), size=rate.shape) * self.size(0.3, 5))
        intermittent = np.where(self.happens(rate**0.5 * self.size(0.02, 0.6)), orders, 0)
        bounded = 1 / (1 + np.exp(-(standard * self.between(0.5, 2) + self.between(-2, 2))))

        # Like sunshine: a share of a fixed curve, which is zero for part of each season.
        curve = self.shape(self.season)[:, self.time % self.season] + self.between(-0.2, 1)
        clouds = self.wander(self.size(0.1, 2) * self.season) * self.between(0.3, 2.5)
        sunny = bounded
        if self.hourly:
            sunny = np.maximum(curve, 0) / (1 + np.exp(clouds - self.between(0, 2)))
        return signed, resting, counts, intermittent, bounded, sunny

    def disrupt(self, values: np.ndarray) -> np.ndarray:
        """Closures that pass, shifts that stay, and products that start or end."""
        slump = np.where(self.chance(0.2), 0, self.size(0.05, 0.8))
        factor = np.where(self.chance(0.8), slump, self.size(1.3, 4))
        lasts = self.between(2, max(2 * self.season, 15))
        values = np.where(self.chance(0.15) & self.spell(lasts), values * factor, values)
        shift = self.size(1.3, 6) ** self.sign(0.5)
        values = np.where(self.chance(0.1) & self.spell(), values * shift, values)
        values = np.where(self.chance(0.03) & ~self.spell(), 0, values)
        return np.where(self.chance(0.015) & self.spell(), 0, values)

    def spoil(self, values: np.ndarray) -> np.ndarray:
        """Faults of recording: rounding, stuck values, outliers and gaps."""
        move = abs(np.diff(values)).mean(axis=1, keepdims=True) + 1e-9
        grid = move * self.size(0.3, 8)
        values = np.where(self.chance(0.04), np.round(values / grid) * grid, values)

        stuck = self.chance(0.03) & self.spell(self.size(3, len(self.time) / 2))
        stuck |= self.chance(0.03) & ~self.spell()
        last_free = np.maximum.accumulate(np.where(stuck, 0, self.time), axis=1)
        values = np.take_along_axis(values, last_free, axis=1)

        rare = self.sometimes(0.2, self.size(0.5, 4) / len(self.time) ** 0.85)
        wrong = self.happens(rare)
        wrong |= np.roll(wrong, 1, axis=1) & self.chance(0.15)
        size = np.where(self.chance(0.6), self.size(2, 15), self.size(15, 10_000))
        sign = self.sign(0.8)
        spikes = values + sign * move * size * np.exp(self.normal() / 2)
        faults = np.where(self.chance(0.25), values * self.size(0.01, 0.6), spikes)
        values = np.where(wrong, faults, values)

        missing = self.happens(self.sometimes(0.08, self.size(0.01, 0.5)))
        missing |= self.chance(0.1) & self.spell(self.size(2, len(self.time) / 3))
        return np.where(missing, np.nan, values)


def standardised(x: np.ndarray) -> np.ndarray:
    """Give each row a mean of 0 and a standard deviation of 1."""
    return (x - x.mean(axis=1, keepdims=True)) / (x.std(axis=1, keepdims=True) + 1e-9)
