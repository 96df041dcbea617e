//! Lists the combinations of macros that `--permute` asks for.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use oracles::command::{Command, Role};

use crate::output::digest;

/// The most values of all macros together. The pairs that a sample must cover grow as its square.
const MOST_VALUES: usize = 500;

/// A macro and the values that it takes. An empty value leaves it undefined.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    name: String,
    values: Vec<String>,
}

/// Each macro's name, with its value unless it is undefined.
pub(super) type Combination = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Permute {
    axes: Vec<Axis>,
    /// With more combinations than this, only a sample runs.
    limit: usize,
}

impl FromStr for Axis {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Axis> {
        let (name, list) = text.split_once('=').context("it must look like SKIN=0,1")?;
        ensure!(oracles::pattern!(r"^[A-Za-z_]\w*$").is_match(name), "`{name}` is no macro's name");
        let mut seen = HashSet::new();
        let values = list.split(',').map(str::trim).filter(|value| seen.insert(*value));
        Ok(Axis { name: name.to_owned(), values: values.map(str::to_owned).collect() })
    }
}

impl Permute {
    pub(crate) fn new(axes: Vec<Axis>, limit: usize) -> Result<Permute> {
        let mut names = HashSet::new();
        for Axis { name, .. } in &axes {
            ensure!(names.insert(name), "--permute names {name} twice");
        }
        let values: usize = axes.iter().map(|axis| axis.values.len()).sum();
        ensure!(
            values <= MOST_VALUES,
            "--permute has {values} values, and the limit is {MOST_VALUES}"
        );
        Ok(Permute { axes, limit })
    }

    /// The combinations, in an order that is the same on every machine. Without any macro, there is one.
    pub(super) fn combinations(&self) -> Vec<Combination> {
        let sizes: Vec<usize> = self.axes.iter().map(|axis| axis.values.len()).collect();
        let rows = if self.is_sampled() { sample(&sizes, self.limit) } else { product(&sizes) };
        let define = |(axis, at): (&Axis, usize)| {
            (axis.name.clone(), Some(axis.values[at].clone()).filter(|value| !value.is_empty()))
        };
        rows.into_iter().map(|row| self.axes.iter().zip(row).map(define).collect()).collect()
    }

    /// A sentence on the sample, if only `count` of the combinations run.
    pub(super) fn note(&self, count: usize) -> Option<String> {
        self.is_sampled().then(|| {
            format!(
                "of {} permutations of each shader, {count} ran, which hold every pair of values; \
                 --permute-limit runs more",
                self.total()
            )
        })
    }

    /// Gives a reference its command's values of the permuted macros. Any other macro may be just what
    /// the user means the two to differ in.
    pub(super) fn pass_on(&self, command: &Command, reference: &mut Command) {
        let macros = super::entry::macros(command);
        let value = |axis: &Axis| (axis.name.clone(), macros.get(&axis.name).cloned());
        apply(&self.axes.iter().map(value).collect(), reference);
    }

    fn total(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.len() as f64).product()
    }

    fn is_sampled(&self) -> bool {
        self.total() > self.limit.max(1) as f64
    }
}

/// Gives a command's macros these values, in place of any that it has for them.
pub(super) fn apply(combination: &Combination, command: &mut Command) {
    for (name, value) in combination {
        let stage = &mut command.stages[0];
        stage
            .args
            .retain(|arg| arg.role != Role::Define || arg.value().split('=').next() != Some(name));
        value.iter().for_each(|value| stage.push(&[format!("-D{name}={value}")]));
    }
}

fn product(sizes: &[usize]) -> Vec<Vec<usize>> {
    sizes.iter().fold(vec![Vec::new()], |rows, &size| {
        rows.iter()
            .flat_map(|row| (0..size).map(move |value| [&row[..], &[value]].concat()))
            .collect()
    })
}

/// Rows in which every two axes take every pair of their values, and further rows up to `count`.
fn sample(sizes: &[usize], count: usize) -> Vec<Vec<usize>> {
    let scattered = |seed: usize| -> Vec<usize> {
        let value = |(axis, size): (usize, &usize)| {
            let hash = digest(format!("{seed} {axis}").as_bytes());
            usize::from_str_radix(&hash[..7], 16).unwrap_or_default() % size
        };
        sizes.iter().enumerate().map(value).collect()
    };
    let values = || {
        sizes.iter().enumerate().flat_map(|(axis, &size)| (0..size).map(move |value| (axis, value)))
    };
    let (mut rows, mut covered) = (Vec::new(), HashSet::new());
    // A value is paired with itself too, for the case of a single axis.
    for (one, other) in values().flat_map(|one| values().map(move |other| (one, other))) {
        if one.0 == other.0 && one != other || covered.contains(&(one, other)) {
            continue;
        }
        let (mut row, mut chosen) = (scattered(rows.len()), vec![one, other]);
        for axis in (0..sizes.len()).filter(|axis| ![one.0, other.0].contains(axis)) {
            let news = |value| {
                chosen.iter().filter(|&&set| !covered.contains(&(set, (axis, value)))).count()
            };
            let best = (0..sizes[axis]).max_by_key(|&value| (news(value), value == row[axis]));
            chosen.push((axis, best.unwrap_or_default()));
        }
        for &(axis, value) in &chosen {
            row[axis] = value;
            covered.extend(chosen.iter().map(|&set| ((axis, value), set)));
        }
        rows.push(row);
    }
    let mut seen: HashSet<Vec<usize>> = rows.iter().cloned().collect();
    let missing = count.saturating_sub(rows.len());
    rows.extend((0..).map(scattered).filter(|row| seen.insert(row.clone())).take(missing));
    rows.sort();
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_every_pair_of_values_and_no_row_twice() {
        let mut random = fastrand::Rng::with_seed(28);
        for _ in 0..40 {
            let sizes: Vec<usize> = (0..random.usize(2..14)).map(|_| random.usize(2..6)).collect();
            let count = random.usize(1..60).min(sizes.iter().product::<usize>() - 1);
            let rows = sample(&sizes, count);
            assert!(
                rows.len() >= count && rows.len() <= count.max(64),
                "{sizes:?}: {}",
                rows.len()
            );
            assert!(rows.is_sorted_by(|one, next| one < next));
            for (one, other) in
                (0..sizes.len()).flat_map(|one| (0..one).map(move |other| (one, other)))
            {
                let pairs: HashSet<_> = rows.iter().map(|row| (row[one], row[other])).collect();
                assert_eq!(pairs.len(), sizes[one] * sizes[other], "{sizes:?}");
            }
        }
        assert_eq!(sample(&[3], 2), product(&[3]));
    }
}
