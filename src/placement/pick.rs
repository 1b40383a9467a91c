//! Choices that every replica, and every release, must make alike.
//!
//! A change here would split the gangs and reshuffle the rollouts that are under way during an upgrade.

use xxhash_rust::xxh64::xxh64;

/// XXH64 of each part in turn, seeded with the hash so far.
pub fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    parts.into_iter().fold(0, |seed, part| xxh64(part.as_bytes(), seed))
}

/// A run's place in the rollout, from 0 to 99. No zone has this name, so the place says nothing of the home zone.
pub fn percentile(run: u64) -> u64 {
    xxh64(b"/rollout", run) % 100
}

/// Weighted rendezvous hashing: the zone with the highest `weight / -ln(u)`, for a `u` in (0, 1) that is
/// hashed from the run and the zone. A zone's score ignores the others, so removing one moves only its own runs.
pub fn home<'a>(run: u64, zones: &[(&'a str, u8)]) -> Option<&'a str> {
    let score = |&(zone, weight): &(&'a str, u8)| {
        let unit = ((xxh64(zone.as_bytes(), run) >> 12) as f64 + 0.5) / (1u64 << 52) as f64;
        (f64::from(weight) / -unit.ln(), zone)
    };
    zones.iter().map(score).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, zone)| zone)
}

/// The zone of one turn. A round holds each zone as often as its weight, and each round is shuffled anew.
pub fn in_turn<'a>(pool: &str, turn: u64, zones: &[(&'a str, u8)]) -> Option<&'a str> {
    // Weights of 50 and 50 give rounds of two, not of a hundred, so that a short burst is even too.
    let unit = zones.iter().fold(0, |unit, (_, weight)| gcd(unit, *weight)).max(1);
    let mut slots: Vec<_> =
        zones.iter().flat_map(|(zone, weight)| std::iter::repeat_n(*zone, usize::from(weight / unit))).collect();
    let length = slots.len() as u64;
    let (round, place) = (turn.checked_div(length)?, turn % length);
    let seed = xxh64(pool.as_bytes(), round);
    // Fisher and Yates' shuffle, as far as this turn's place.
    for index in 0..=place {
        slots.swap(index as usize, (index + xxh64(&index.to_le_bytes(), seed) % (length - index)) as usize);
    }
    slots.get(place as usize).copied()
}

fn gcd(a: u8, b: u8) -> u8 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVEN: [(&str, u8); 3] = [("us-west-2a", 1), ("us-west-2b", 1), ("us-west-2c", 1)];
    const WEIGHTED: [(&str, u8); 3] = [("us-west-2a", 1), ("us-west-2b", 6), ("us-west-2c", 3)];

    /// Worked out with the reference XXH64 library, from the formulas in docs/internals.md.
    #[test]
    fn matches_the_pinned_vectors() {
        let vectors = [
            ("run-0", 0x3137c244a5b8583c, 66, "us-west-2b", "us-west-2b"),
            ("run-1", 0x120496d73cea6efd, 90, "us-west-2a", "us-west-2b"),
            ("run-2", 0x0c9288df76017d6c, 76, "us-west-2c", "us-west-2c"),
            ("run-3", 0x407321ec46c1d113, 47, "us-west-2a", "us-west-2b"),
            ("run-4", 0x011c8cc788fdf43e, 56, "us-west-2a", "us-west-2b"),
            ("run-5", 0x2252c3b51405944b, 37, "us-west-2a", "us-west-2b"),
            ("run-6", 0x2cdb5adc7b5be258, 79, "us-west-2a", "us-west-2b"),
            ("run-7", 0xfe8915a58bd3b9b1, 2, "us-west-2b", "us-west-2b"),
        ];
        for (name, run, place, even, weighted) in vectors {
            assert_eq!(hash(["team", name]), run);
            assert_eq!((percentile(run), home(run, &EVEN), home(run, &WEIGHTED)), (place, Some(even), Some(weighted)));
        }
    }

    #[test]
    fn homes_follow_weights_and_move_only_from_a_removed_zone() {
        let runs = (0..3000).map(|number| hash(["team", &number.to_string()]));
        let in_b = runs.clone().filter(|run| home(*run, &WEIGHTED) == Some("us-west-2b")).count();
        assert!((1700..1900).contains(&in_b), "{in_b}");
        for run in runs.filter(|run| home(*run, &WEIGHTED) != Some("us-west-2c")) {
            assert_eq!(home(run, &WEIGHTED), home(run, &WEIGHTED[..2]));
        }
    }

    #[test]
    fn every_round_is_exact_and_no_place_keeps_its_zone() {
        let zones = [("a", 50), ("b", 25), ("c", 25)];
        let turns: Vec<_> = (0..400).map(|turn| in_turn("p", turn, &zones).unwrap()).collect();
        for round in turns.chunks(4) {
            let mut round = round.to_vec();
            round.sort_unstable();
            assert_eq!(round, ["a", "a", "b", "c"]);
        }
        for place in 0..4 {
            let in_a = turns[place..].iter().step_by(4).filter(|zone| **zone == "a").count();
            assert!((35..=65).contains(&in_a), "{in_a}");
        }
    }
}
