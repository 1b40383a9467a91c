//! Fisher's exact test, one-sided.

/// The chance that `drawn` votes, taken at random from `all` of which `all_bad` are bad, hold at least `bad` bad ones.
pub fn at_least(bad: usize, drawn: usize, all_bad: usize, all: usize) -> f64 {
    let ln_factorials: Vec<f64> = (0..=all)
        .scan(0.0, |sum, n| {
            *sum += (n.max(1) as f64).ln();
            Some(*sum)
        })
        .collect();
    let ln_choose = |n: usize, k: usize| {
        Some(ln_factorials.get(n)? - ln_factorials.get(k)? - ln_factorials.get(n.checked_sub(k)?)?)
    };
    let exactly = |k: usize| {
        Some((ln_choose(all_bad, k)? + ln_choose(all.checked_sub(all_bad)?, drawn - k)? - ln_choose(all, drawn)?).exp())
    };
    (bad..=drawn).filter_map(exactly).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fisher's lady tasting tea: 1 in 70 for all four cups, and 17 in 70 for at least three.
    #[test]
    fn gives_the_textbook_figures() {
        for (bad, seventieths) in [(4, 1.0), (3, 17.0), (0, 70.0)] {
            assert!((at_least(bad, 4, 4, 8) * 70.0 - seventieths).abs() < 1e-9);
        }
    }
}
