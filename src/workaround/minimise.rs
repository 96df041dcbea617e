//! Delta debugging over a list.

use anyhow::Result;

/// A part of `items` that still `suffices`, and from which no one item can go. All of them suffice.
pub(super) fn fewest<T: Clone>(
    mut items: Vec<T>,
    mut suffices: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Vec<T>> {
    let mut run = items.len().div_ceil(2);
    while run > 0 && items.len() > 1 {
        let mut start = 0;
        while start < items.len() {
            let rest = [&items[..start], &items[(start + run).min(items.len())..]].concat();
            match !rest.is_empty() && suffices(&rest)? {
                true => items = rest,
                false => start += run,
            }
        }
        run = if run == 1 { 0 } else { run.div_ceil(2).min(items.len().div_ceil(2)) };
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_just_the_items_that_are_needed() {
        for needed in 1..1_u32 << 7 {
            let wanted: Vec<u32> = (0..7).filter(|bit| needed >> bit & 1 == 1).collect();
            let suffices = |items: &[u32]| Ok(wanted.iter().all(|item| items.contains(item)));
            assert_eq!(super::fewest((0..7).collect(), suffices).unwrap(), wanted);
        }
    }
}
