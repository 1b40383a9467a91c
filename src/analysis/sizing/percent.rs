//! An exact percentage.

use std::str::FromStr;

use crate::model::quantity::Quantity;

/// In thousandths of a percent, above 0 and up to 100.
#[derive(Clone, Copy, Debug)]
pub struct Percent(i64);

impl Percent {
    const WHOLE: i64 = 100_000;

    /// Rounded toward zero, to a billionth.
    pub fn of(self, amount: Quantity) -> Quantity {
        Quantity::from_nanos(amount.nanos() * i128::from(self.0) / i128::from(Self::WHOLE))
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = Some(text.trim().trim_end_matches('%')).filter(|text| !text.contains(char::is_alphabetic));
        let exact = number.and_then(|text| text.parse::<Quantity>().ok());
        let thousandths = exact.filter(|exact| *exact == Quantity::from_millis(exact.millis())).map(Quantity::millis);
        let valid = thousandths.filter(|number| (1..=Self::WHOLE).contains(number));
        valid.map(Self).ok_or("write a percentage above 0 and up to 100, with at most three decimals")
    }
}
