//! Lays out a figure of each command, old compiler against new, on logarithmic axes. `upgrade.html` draws it.

use crate::problem::Usage;
use crate::triage::summary::permutation;
use crate::triage::upgrade::{CommandUsage, Upgrade};

/// The side of the square that holds the points, in pixels.
pub(super) const SIDE: f64 = 300.0;
/// The most outliers that are named.
const NAMED: usize = 8;
/// The axes reach past the points by this factor.
const ROOM: f64 = 1.2;
/// Only the first so many commands of a huge night get a point, besides the outliers.
const MOST_POINTS: usize = 5000;

pub(super) struct Plot {
    pub title: &'static str,
    /// The totals of both sides, as a sentence.
    pub totals: String,
    /// Each label with its distance from the origin, along either axis.
    pub ticks: Vec<(String, f64)>,
    pub points: Vec<Point>,
    /// The farthest first, with one permutation for each shader.
    pub outliers: Vec<Point>,
}

#[derive(Clone)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    pub is_worse: bool,
    /// The command and its figures.
    pub label: String,
}

/// What is plotted.
struct Figure {
    title: &'static str,
    of: fn(Usage) -> Option<f64>,
    decimals: usize,
    /// The least factor and the least difference that make an outlier.
    factor: f64,
    floor: f64,
}

const FIGURES: [Figure; 2] = [
    Figure {
        title: "Processor seconds, of one run unless it is near the limit",
        of: |usage| Some(usage.seconds),
        decimals: 2,
        factor: 1.5,
        floor: 0.1,
    },
    Figure {
        title: "Instructions",
        of: |usage| Some(usage.instructions? as f64),
        decimals: 0,
        factor: 1.1,
        floor: 5.0,
    },
];

pub(super) fn all(upgrade: &Upgrade) -> Vec<Plot> {
    FIGURES.iter().filter_map(|figure| figure.plot(&upgrade.costs)).collect()
}

impl Figure {
    fn plot(&self, costs: &[CommandUsage]) -> Option<Plot> {
        let pairs = costs
            .iter()
            .filter_map(|cost| Some((cost, (self.of)(cost.old)?, (self.of)(cost.new)?)));
        let mut pairs: Vec<(&CommandUsage, f64, f64)> =
            pairs.filter(|(_, old, new)| old.min(*new) > 0.0).collect();
        let values = || pairs.iter().flat_map(|&(_, old, new)| [old, new]);
        let (low, high) = (values().reduce(f64::min)? / ROOM, values().reduce(f64::max)? * ROOM);
        let along =
            |value: f64| (SIDE * (value / low).ln() / (high / low).ln() * 10.0).round() / 10.0;
        let steps: &[f64] = if high / low > 200.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let round = (-3..9).flat_map(|power| {
            steps.iter().map(move |step| format!("{step}e{power}").parse::<f64>())
        });
        let ticks = round.flatten().filter(|value| (low..high).contains(value));
        let decimals = self.decimals;
        let point = |&(cost, old, new): &(&CommandUsage, f64, f64)| {
            let name = permutation(&cost.input, &cost.macros);
            let label =
                format!("{}: {old:.decimals$} to {new:.decimals$} ({:.2} times)", name, new / old);
            Point { x: along(old), y: SIDE - along(new), is_worse: new > old, label }
        };
        let (old, new) =
            pairs.iter().fold((0.0, 0.0), |sums, (_, old, new)| (sums.0 + old, sums.1 + new));
        let points = pairs.iter().take(MOST_POINTS).map(point).collect();
        let factor = |(_, old, new): &(&CommandUsage, f64, f64)| (new / old).max(old / new);
        pairs.retain(|pair| factor(pair) >= self.factor && (pair.1 - pair.2).abs() >= self.floor);
        pairs.sort_by(|one, other| factor(other).total_cmp(&factor(one)));
        let mut named = std::collections::HashSet::new();
        pairs.retain(|(cost, ..)| named.insert(&cost.input));
        Some(Plot {
            title: self.title,
            totals: format!(
                "{old:.decimals$} in all with the old compiler, and {new:.decimals$} with the new ({:.2} times)",
                new / old
            ),
            ticks: ticks.map(|value| (value.to_string(), along(value))).collect(),
            points,
            outliers: pairs.iter().take(NAMED).map(point).collect(),
        })
    }
}
