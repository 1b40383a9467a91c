//! Exact Kubernetes quantities.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::model::text::Quoted;

const NANO: i128 = 1_000_000_000;
/// Kubernetes caps a quantity at what an `int64` holds.
const MAX: i128 = i64::MAX as i128 * NANO;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [(&str, i64); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a quantity: write one like 2, 500m or 4Gi", Quoted(.0))]
pub struct Error(String);

/// An amount of a resource, in billionths of its unit, which is as fine as Kubernetes goes. Sums saturate.
///
/// `Display` and `Serialize` write the decimal form that suits CPU; [`Quantity::as_bytes`] suits memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

impl Quantity {
    pub const ZERO: Self = Self(0);

    /// Cores, bytes or devices.
    pub const fn from_units(units: i64) -> Self {
        Self(units as i128 * NANO)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis as i128 * (NANO / 1000))
    }

    pub fn from_nanos(nanos: i128) -> Self {
        Self(nanos.clamp(-MAX, MAX))
    }

    pub fn nanos(self) -> i128 {
        self.0
    }

    /// Rounded up, as the scheduler counts memory and devices.
    pub fn units(self) -> i64 {
        self.count(NANO)
    }

    /// Rounded up, as the scheduler counts CPU.
    pub fn millis(self) -> i64 {
        self.count(NANO / 1000)
    }

    /// Writes it with the largest binary suffix that keeps it exact.
    pub fn as_bytes(self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let steps = BINARY.iter().zip(1..7).map(|(suffix, power)| (suffix, NANO << (10 * power)));
            match steps.rev().find(|(_, step)| self.0 != 0 && self.0 % step == 0) {
                Some((suffix, step)) => write!(f, "{}{suffix}", self.0 / step),
                None => write!(f, "{self}"),
            }
        })
    }

    fn count(self, step: i128) -> i64 {
        (self.0 + step - 1).div_euclid(step).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at_checked(end)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let (factor, exponent) = scale(suffix)?;
        let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));

        // The last digit is worth 10^shift billionths. Digits worth less than one are multiplied out in long hand.
        let shift = exponent + 9 - fraction.len() as i64;
        let length = whole.len() + fraction.len();
        let below = usize::try_from(-shift).unwrap_or(0);
        let kept = digits().take(length.saturating_sub(below)).fold(0, |sum: i128, digit| (sum * 10 + digit).min(MAX));
        let leading_zeros = std::iter::repeat_n(0, below.saturating_sub(length).min(20));
        let (carry, inexact) =
            digits().rev().take(below).chain(leading_zeros).fold((0, false), |(carry, inexact), digit| {
                let sum = digit * factor + carry;
                (sum / 10, inexact || sum % 10 != 0)
            });
        let nanos = kept.saturating_mul(factor).saturating_mul(10_i128.pow(shift.clamp(0, 30) as u32));
        let nanos = nanos.saturating_add(carry + i128::from(inexact));
        Some(Self::from_nanos(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

/// A suffix as a factor and a power of ten.
fn scale(suffix: &str) -> Option<(i128, i64)> {
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((1024 << (10 * index), 0));
    }
    match DECIMAL.iter().find(|(known, _)| *known == suffix) {
        Some((_, exponent)) => Some((1, *exponent)),
        None => Some((1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())),
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text.trim()).ok_or_else(|| Error(text.into()))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = [("", NANO), ("m", 1_000_000), ("u", 1000)];
        let (suffix, step) = steps.into_iter().find(|(_, step)| self.0 % step == 0).unwrap_or(("n", 1));
        f.pad(&format!("{}{suffix}", self.0 / step))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_nanos(self.0 + other.0)
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_nanos(self.0 - other.0)
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Manifests often leave a quantity unquoted, and `null` is zero, as it is in Go.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct QuantityVisitor;

        impl Visitor<'_> for QuantityVisitor {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity like 2, 500m or 4Gi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                Ok(Quantity::from_nanos(i128::from(number) * NANO))
            }

            /// A float prints as the shortest decimal that reads back the same, which is what was typed.
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&format!("{number:e}"))
            }

            fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
                Ok(Quantity::ZERO)
            }
        }

        deserializer.deserialize_any(QuantityVisitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn reads_every_form_exactly() {
        let table = [
            ("0.1", 100_000_000),
            ("+.5", 500_000_000),
            ("5.", 5 * NANO),
            ("-250m", -250_000_000),
            ("7n", 7),
            ("3u", 3000),
            ("1.5Gi", (3 * NANO) << 29),
            ("0.0009765625Ki", NANO),
            ("129M", 129_000_000 * NANO),
            ("1E", NANO * NANO * NANO),
            ("1E3", 1000 * NANO),
            ("12e-3", 12_000_000),
            ("9007199254740993", 9_007_199_254_740_993 * NANO),
        ];
        for (text, nanos) in table {
            assert_eq!(read(text).nanos(), nanos, "{text}");
        }
    }

    #[test]
    fn rounds_up_below_a_billionth_and_caps_above_an_int64() {
        for text in ["0.1n", "1e-2147483648", &format!("0.{}1Ei", "0".repeat(60))] {
            assert_eq!(read(text).nanos(), 1, "{text}");
        }
        for text in ["8Ei", "1e2147483647", &format!("{}Ei", "9".repeat(80))] {
            assert_eq!((read(text) + read(text)).units(), i64::MAX, "{text}");
        }
        assert_eq!((read("0e99"), read("1500u").millis(), read("1m").units()), (Quantity::ZERO, 2, 1));
    }

    #[test]
    fn rejects_what_kubernetes_rejects() {
        for text in ["", "Gi", ".", "1.2.3", "4GB", "1K", "1 Gi", "1e", "1e1.5", "--1", "1,5", "é"] {
            assert_eq!(text.parse::<Quantity>(), Err(Error(text.into())));
        }
    }

    #[test]
    fn reads_json_numbers() {
        let all: Vec<Quantity> = serde_json::from_str(r#"[2, 0.1, 1e3, "4Gi", null]"#).unwrap();
        assert_eq!(all, ["2", "100m", "1k", "4096Mi", "0"].map(read));
    }

    #[test]
    fn writes_the_shortest_exact_form() {
        assert_eq!(["42", "1.5", "2.5m", "0"].map(|text| read(text).to_string()), ["42", "1500m", "2500u", "0"]);
        let bytes = ["155Gi", "1.5Gi", "1k", "0"].map(|text| read(text).as_bytes().to_string());
        assert_eq!(bytes, ["155Gi", "1536Mi", "1000", "0"]);
    }
}
