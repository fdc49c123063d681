//! From numbers to places along an axis, which run from 0 to 1.

use monobound_support::words::digits;

use super::Axis;

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    low: f64,
    high: f64,
    bend: Bend,
    /// Both ends, bent once: every row of a table is placed.
    bent_ends: [f64; 2],
}

#[derive(Clone, Copy, Debug)]
enum Bend {
    Linear,
    Log,
    /// Linear within this distance of zero, and logarithmic beyond.
    Soft(f64),
}

impl Bend {
    fn apply(self, number: f64) -> f64 {
        match self {
            Self::Linear => number,
            Self::Log => number.ln(),
            Self::Soft(softness) => (number / softness).asinh(),
        }
    }
}

impl Scale {
    fn new(low: f64, high: f64, bend: Bend) -> Self {
        Self { low, high, bend, bent_ends: [bend.apply(low), bend.apply(high)] }
    }

    pub fn linear(low: f64, high: f64) -> Self {
        let room = if high - low > 1e-12 * low.abs() { 0.0 } else { 0.5_f64.max(0.01 * low.abs()) };
        Self::new(low - room, high + room, Bend::Linear)
    }

    /// From a round number at or below these to one at or above them.
    pub fn around(numbers: impl IntoIterator<Item = f64>) -> Self {
        let widen = |[low, high]: [f64; 2], number: f64| [low.min(number), high.max(number)];
        let [low, high] = numbers.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen);
        let tight =
            if low == 0.0 && high == 0.0 || low > high { Self::linear(0.0, 1.0) } else { Self::linear(low, high) };
        let step = tight.step();
        Self::linear((tight.low / step).floor() * step, (tight.high / step).ceil() * step)
    }

    pub fn log(low: f64, high: f64) -> Self {
        Self::new(low, high, Bend::Log)
    }

    pub fn soft(low: f64, high: f64, softness: f64) -> Self {
        Self::new(low, high, Bend::Soft(softness))
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.bend, Bend::Linear)
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.low, self.high]
    }

    /// A number beyond an end is placed beyond it, so that it cannot pass for the number at that end.
    pub fn place(&self, number: f64) -> f64 {
        let [low, high] = self.bent_ends;
        (self.bend.apply(number) - low) / (high - low)
    }

    pub fn number_at(&self, place: f64) -> f64 {
        let bent = self.bent_ends[0] * (1.0 - place) + self.bent_ends[1] * place;
        match self.bend {
            Bend::Linear => bent,
            Bend::Log => bent.exp(),
            Bend::Soft(softness) => softness * bent.sinh(),
        }
    }

    fn step(&self) -> f64 {
        let rough = (self.high - self.low) / 5.5;
        let decade = 10_f64.powf(rough.log10().floor());
        [1.0, 2.0, 5.0].map(|times| times * decade).into_iter().find(|&step| step >= rough).unwrap_or(10.0 * decade)
    }

    /// Round numbers with room between them, ascending.
    pub fn ticks(&self) -> Vec<f64> {
        if self.is_linear() {
            let step = self.step();
            let (first, last) = ((self.low / step - 1e-9).ceil(), (self.high / step + 1e-9).floor());
            return (0..=(last - first) as usize).map(|tick| (first + tick as f64) * step).collect();
        }
        // Each candidate is kept if there is room for it, the roundest first.
        let decades = (-120..=120).map(|power| 10_f64.powi(power));
        let multiples = [1.0, -1.0, 3.0, -3.0].into_iter().flat_map(|times| decades.clone().map(move |at| times * at));
        let mut ticks: Vec<f64> = Vec::new();
        for tick in std::iter::once(0.0).chain(multiples).filter(|tick| (self.low..=self.high).contains(tick)) {
            if ticks.iter().all(|&other| (self.place(other) - self.place(tick)).abs() > 0.15) {
                ticks.push(tick);
            }
        }
        ticks.sort_by(f64::total_cmp);
        ticks
    }

    pub fn axis(&self, title: impl Into<String>) -> Axis {
        // Tiny numbers need an exponent, and then all the ticks get one.
        let is_tiny = matches!(self.bend, Bend::Log) && self.low < 3e-5;
        self.axis_with(title, |tick| if is_tiny { format!("{tick:.0e}") } else { compact(tick) })
    }

    /// For shares from 0 to 1.
    pub fn percent_axis(&self, title: impl Into<String>) -> Axis {
        self.axis_with(title, |share| format!("{}%", digits(100.0 * share, 6)))
    }

    fn axis_with(&self, title: impl Into<String>, label: impl Fn(f64) -> String) -> Axis {
        Axis {
            title: title.into(),
            ticks: self.ticks().into_iter().map(|tick| (self.place(tick), label(tick))).collect(),
        }
    }
}

/// A number in few characters: 2.5M, 30k, 2500, 0.001 or 1e-5.
pub fn compact(number: f64) -> String {
    let rounded: f64 = digits(number, 8).parse().unwrap_or(number);
    match rounded.abs() {
        0.0 => "0".into(),
        size if !(1e-4..1e9).contains(&size) => format!("{rounded:e}"),
        size if size >= 1e6 => format!("{}M", digits(rounded / 1e6, 8)),
        size if size >= 1e4 => format!("{}k", digits(rounded / 1e3, 8)),
        _ => rounded.to_string(),
    }
}
