//! A decimal number, held as its digits.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use smallvec::SmallVec;

/// The text of a number, which a step can make without allocating. Writing to it cannot fail.
#[derive(Default)]
struct Text(SmallVec<[u8; 64]>);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

/// Digit values, most significant first.
pub(super) type Digits = SmallVec<[u8; 24]>;

/// The value `±0.d₁d₂… × 10^magnitude`. The digits neither start nor end with 0; zero has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    pub negative: bool,
    pub(super) digits: Digits,
    pub magnitude: i32,
}

/// A decimal of this many digits survives a trip through a double.
pub(crate) const FAITHFUL_DIGITS: i32 = 15;

/// Exponents saturate here, far outside a double's range and far inside an `i32`'s.
const FAR: i64 = 100_000_000;

impl Decimal {
    pub(super) fn new(negative: bool, digits: &[u8], magnitude: i32) -> Self {
        let Some(last) = digits.iter().rposition(|&digit| digit != 0) else {
            return Self::default();
        };
        let zeros = digits.iter().take_while(|&&digit| digit == 0).count();
        Self {
            negative,
            digits: Digits::from_slice(&digits[zeros..=last]),
            magnitude: magnitude - zeros as i32,
        }
    }

    /// Reads a JSON number.
    pub fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let far = if exponent.starts_with('-') { -FAR } else { FAR };
        let exponent = exponent.parse().map_or(far, |exponent: i64| exponent.clamp(-FAR, FAR));
        let whole = mantissa.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count();
        let digits: Digits =
            mantissa.bytes().filter(u8::is_ascii_digit).map(|byte| byte - b'0').collect();
        Self::new(text.starts_with('-'), &digits, exponent as i32 + whole as i32)
    }

    /// The shortest decimal that parses to `value`, or a number beyond every finite double.
    pub fn from_f64(value: f64) -> Self {
        if value.is_finite() {
            let mut text = Text::default();
            _ = write!(text, "{value:e}");
            Self::parse(&String::from_utf8_lossy(&text.0))
        } else {
            Self::infinity(value < 0.0)
        }
    }

    pub fn power_of_ten(exponent: i32) -> Self {
        Self::new(false, &[1], exponent + 1)
    }

    /// A number beyond any that can be parsed.
    pub(super) fn infinity(negative: bool) -> Self {
        Self::new(negative, &[1], i32::MAX / 2)
    }

    pub(super) fn is_infinite(&self) -> bool {
        self.magnitude == i32::MAX / 2
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    pub fn is_integer(&self) -> bool {
        self.lowest() >= 0
    }

    /// The power of ten of the last digit.
    pub(super) fn lowest(&self) -> i32 {
        self.magnitude - self.digits.len() as i32
    }

    pub fn digits(&self) -> &[u8] {
        &self.digits
    }

    /// Whether the nearest double is near no other number of which this holds, nor another integer.
    pub fn is_faithful(&self) -> bool {
        self.digits.len() as i32 <= FAITHFUL_DIGITS
            && (-300..=FAITHFUL_DIGITS).contains(&self.magnitude)
    }

    /// The shortest decimal with the same nearest double.
    pub fn rounded(&self) -> Self {
        Self::from_f64(self.to_f64())
    }

    /// The nearest double.
    pub fn to_f64(&self) -> f64 {
        let mut text = Text(SmallVec::from_slice(if self.negative { b"-0." } else { b"0." }));
        text.0.extend(self.digits.iter().map(|&digit| b'0' + digit));
        _ = write!(text, "0e{}", self.magnitude);
        String::from_utf8_lossy(&text.0).parse().unwrap_or(f64::NAN)
    }

    /// The integer part of a number that is not negative, or `u32::MAX` if that is smaller.
    pub fn to_count(&self) -> u32 {
        (0..self.magnitude.clamp(0, 11) as usize).fold(0u32, |count, at| {
            count
                .saturating_mul(10)
                .saturating_add(self.digits.get(at).map_or(0, |&digit| digit.into()))
        })
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let sign = |x: &Self| if x.negative { -1 } else { i8::from(!x.is_zero()) };
        let size = || (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        sign(self)
            .cmp(&sign(other))
            .then_with(|| if self.negative { size().reverse() } else { size() })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Writes the number with no exponent and no needless zero.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.negative { "-" } else { "" })?;
        for power in (self.lowest().min(0)..self.magnitude.max(1)).rev() {
            let at = usize::try_from(self.magnitude - 1 - power).ok();
            let digit = at.and_then(|at| self.digits.get(at)).copied().unwrap_or(0);
            write!(f, "{}{digit}", if power == -1 { "." } else { "" })?;
        }
        Ok(())
    }
}

/// Adds `amount` to the whole number that `digits` spell. The sum must not be negative.
pub(super) fn add(digits: &mut Digits, mut amount: i128) {
    for digit in digits.iter_mut().rev() {
        if amount == 0 {
            return;
        }
        amount += i128::from(*digit);
        (*digit, amount) = (amount.rem_euclid(10) as u8, amount.div_euclid(10));
    }
    while amount > 0 {
        digits.insert(0, (amount % 10) as u8);
        amount /= 10;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_order_by_value_and_print_plainly() {
        let sorted =
            ["-1e3", "-2.50", "-0.003", "0e7", "1E-2", "0.1", "12", "120.5"].map(Decimal::parse);
        assert!(sorted.is_sorted_by(|a, b| a < b));
        let printed = sorted.map(|number| number.to_string());
        assert_eq!(printed, ["-1000", "-2.5", "-0.003", "0", "0.01", "0.1", "12", "120.5"]);
    }
}
