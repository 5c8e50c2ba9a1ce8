//! The members of a number set that one notation can write, and which digits lead to one.
//!
//! Leading digits `P` at a given magnitude span a *cell*, `[P, P + 1)` in units of their last digit.
//! The ends of every interval are moved inward onto members, so a cell that holds an end holds a
//! member, and only a cell in the middle of an interval needs arithmetic.

use std::ops::RangeInclusive;

use super::decimal::{Decimal, Digits, add};
use super::set::{Cut, NumberSet};
use super::step::Step;

/// How many successive multiples are tried for one that no avoided step divides. Far fewer suffice
/// unless every multiple is avoided.
const TRIES: i128 = 100;

/// Which values a notation can write.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reach {
    /// The power of ten of the last digit is at least this.
    pub finest: i32,
    /// The magnitude is at most this.
    pub largest: i32,
    pub significant: i32,
    /// Whether a consumer will round the value to a double, which must keep the bounds too.
    pub rounded: bool,
}

#[derive(Debug, Default)]
pub(super) struct Lane {
    pub zero: bool,
    /// Closed intervals of absolute values above zero, for positive and for negative members.
    spans: [Vec<(Decimal, Decimal)>; 2],
    reach: Reach,
    step: Option<Step>,
    avoid: Vec<Step>,
}

impl Lane {
    pub fn new(set: &NumberSet, reach: Reach) -> Self {
        let (step, avoid) = (set.step, set.avoid.clone());
        let zero = set.contains(&Decimal::default());
        let mut lane = Self { zero, spans: Default::default(), reach, step, avoid };
        let bottom = Cut { value: Decimal::power_of_ten(reach.finest), after: false };
        let top = match reach.largest {
            ..=308 => Cut { value: Decimal::power_of_ten(reach.largest), after: false },
            _ => Cut { value: Decimal::parse("1.7976931348623157e308"), after: true },
        };
        let mirror = |cut: &Cut| Cut {
            value: Decimal {
                negative: !cut.value.negative && !cut.value.is_zero(),
                ..cut.value.clone()
            },
            after: !cut.after,
        };
        let positive = set.spans.iter().cloned().map(|span| (0, span));
        let negative = set.spans.iter().rev().map(|(low, high)| (1, (mirror(high), mirror(low))));
        for (sign, (low, high)) in positive.chain(negative) {
            if high <= bottom || low >= top {
                continue;
            }
            let low = if low < bottom { bottom.clone() } else { lane.kept_as_double(low, true) };
            let high = if high > top { top.clone() } else { lane.kept_as_double(high, false) };
            if low < high
                && let (Some(low), Some(high)) =
                    (lane.nearest(&low, true), lane.nearest(&high, false))
                && low <= high
            {
                lane.spans[sign].push((low, high));
            }
        }
        lane
    }

    /// Moves a bound inward until no value within it rounds to a double outside it.
    fn kept_as_double(&self, cut: Cut, upward: bool) -> Cut {
        let exclusive = cut.after == upward;
        // Rounding keeps order, but a consumer holds an integer bound exactly.
        let exact_integer = cut.value.magnitude > 15 && cut.value.is_integer();
        if !self.reach.rounded || !(exclusive || exact_integer) {
            return cut;
        }
        let double = cut.value.to_f64();
        if !exclusive {
            let exact = Decimal::parse(&format!("{double:.0}"));
            if exact == cut.value || (exact > cut.value) == upward {
                return cut;
            }
        }
        let inside = if upward { double.next_up() } else { double.next_down() };
        Cut { value: Decimal::from_f64(inside), after: !upward }
    }

    /// The spacing of writable members of a magnitude.
    fn grid(&self, magnitude: i32) -> Step {
        let exponent = self.reach.finest.max(magnitude - self.reach.significant);
        self.step.map_or(Step::power_of_ten(exponent), |step| step.coarsened(exponent))
    }

    fn avoids_all(&self, grid: Step) -> bool {
        self.avoid.iter().any(|&step| grid.is_multiple_of(step))
    }

    fn on_grid(&self, value: &Decimal) -> bool {
        self.grid(value.magnitude).divides(value)
            && !self.avoid.iter().any(|step| step.divides(value))
    }

    /// The first value on the grid above or below a positive cut.
    fn nearest(&self, cut: &Cut, upward: bool) -> Option<Decimal> {
        let value = &cut.value;
        if cut.after != upward && self.on_grid(value) {
            return Some(value.clone());
        }
        // What lies just under a power of ten has the magnitude before it.
        let magnitude = value.magnitude - i32::from(!upward && value.digits[..] == [1]);
        let grid = self.grid(magnitude);
        if self.avoids_all(grid) {
            // Only smaller values have a finer grid, whose points may escape the avoided steps.
            let finer = self.reach.finest + self.reach.significant..magnitude;
            let top = finer.rev().find(|&top| !self.avoids_all(self.grid(top))).filter(|_| !upward);
            return self.nearest(&Cut { value: Decimal::power_of_ten(top?), after: false }, false);
        }
        if grid.exponent() > self.reach.largest || value.magnitude > self.reach.largest + 1 {
            return None;
        }
        let len = (value.magnitude - grid.exponent()).max(0) as usize;
        let mut units: Digits =
            value.digits.iter().copied().chain(std::iter::repeat(0)).take(len).collect();
        let (factor, remainder) = (i128::from(grid.factor()), grid.remainder(&units, 0));
        add(&mut units, -i128::from(remainder));
        let mut moves = upward || grid.divides(value);
        for _ in 0..TRIES {
            if !upward && units.iter().all(|&digit| digit == 0) {
                return None;
            }
            add(&mut units, i128::from(moves) * if upward { factor } else { -factor });
            moves = true;
            let found = Decimal::new(false, &units, units.len() as i32 + grid.exponent());
            if !found.is_zero() && self.on_grid(&found) {
                return Some(found);
            }
        }
        None
    }

    pub fn spans(&self, negative: bool) -> &[(Decimal, Decimal)] {
        &self.spans[usize::from(negative)]
    }

    pub fn is_empty(&self) -> bool {
        !self.zero && self.spans.iter().all(Vec::is_empty)
    }

    /// Whether a member has this sign and this absolute value, which is not zero.
    pub fn contains(&self, negative: bool, size: &Decimal) -> bool {
        let spans = self.spans(negative);
        let span = spans.get(spans.partition_point(|(_, high)| high < size));
        span.is_some_and(|(low, _)| low <= size) && self.on_grid(size)
    }

    /// Whether a member has this sign, these digits and one of these magnitudes.
    pub fn contains_scaled(
        &self,
        negative: bool,
        digits: &[u8],
        within: RangeInclusive<i32>,
    ) -> bool {
        let sizes =
            self.magnitudes(negative, within).rev().map(|at| Decimal::new(false, digits, at));
        // A tenth of what is no multiple is none either.
        sizes
            .take_while(|size| self.grid(size.magnitude).divides(size))
            .any(|size| self.contains(negative, &size))
    }

    /// The part of `within` that lies between the smallest and the largest member's magnitude.
    pub fn magnitudes(&self, negative: bool, within: RangeInclusive<i32>) -> RangeInclusive<i32> {
        let spans = self.spans(negative);
        let low = spans.first().map_or(i32::MAX, |span| span.0.magnitude);
        let high = spans.last().map_or(i32::MIN, |span| span.1.magnitude);
        low.max(*within.start())..=high.min(*within.end())
    }

    /// Looks at the cell of `digits` at `magnitude`. `None` if it holds no member; otherwise how
    /// many more digits, whatever they are, still leave one.
    pub fn cell(&self, negative: bool, digits: &[u8], magnitude: i32) -> Option<i32> {
        if !self.is_interior(negative, digits, magnitude)? {
            return Some(0);
        }
        let grid = self.grid(magnitude);
        let unit = magnitude - digits.len() as i32;
        let spare = unit - grid.ceiling() - if self.avoid.is_empty() { 0 } else { 2 };
        (!self.avoids_all(grid) && (spare >= 0 || self.holds_multiple(digits, unit, grid)))
            .then_some(spare.max(0))
    }

    /// Whether a cell holds no end of the interval that it meets. `None` if it meets none.
    fn is_interior(&self, negative: bool, digits: &[u8], magnitude: i32) -> Option<bool> {
        let order = |end: &Decimal| {
            let padded = end.digits.iter().chain(std::iter::repeat(&0)).take(digits.len());
            end.magnitude.cmp(&magnitude).then_with(|| padded.cmp(digits))
        };
        let spans = self.spans(negative);
        let (low, high) = spans.get(spans.partition_point(|(_, high)| order(high).is_lt()))?;
        let low_order = Some(order(low)).filter(|order| order.is_le())?;
        let starts_inside = low_order.is_eq() && low.digits.len() > digits.len();
        Some(!(starts_inside || order(high).is_eq()))
    }

    /// If the members of a cell are all that has at most some number of further digits, that number.
    pub fn free_digits(&self, negative: bool, digits: &[u8], magnitude: i32) -> Option<u32> {
        let grid = self.grid(magnitude);
        let is_decimal = self.avoid.is_empty() && grid == Step::power_of_ten(grid.exponent());
        (is_decimal && self.is_interior(negative, digits, magnitude)?)
            .then(|| (magnitude - digits.len() as i32 - grid.exponent()).max(0) as u32)
    }

    /// Where members lie too far apart to find by trying digits, the first from the start of a cell on.
    pub fn sparse_member(&self, digits: &[u8], magnitude: i32) -> Option<Decimal> {
        let cut = Cut { value: Decimal::new(false, digits, magnitude), after: false };
        self.step.filter(|step| step.factor() > 100).and_then(|_| self.nearest(&cut, true))
    }

    fn holds_multiple(&self, digits: &[u8], unit: i32, grid: Step) -> bool {
        let Ok(zeros @ 1..) = u32::try_from(unit - grid.exponent()) else {
            return self.on_grid(&Decimal::new(false, digits, unit + digits.len() as i32));
        };
        let factor = i128::from(grid.factor());
        let first = (factor - i128::from(grid.remainder(digits, zeros))) % factor;
        let width = 10i128.saturating_pow(zeros);
        (0..TRIES).map(|n| first + n * factor).take_while(|&offset| offset < width).any(|offset| {
            self.avoid.is_empty() || {
                let mut units: Digits =
                    digits.iter().copied().chain((0..zeros).map(|_| 0)).collect();
                add(&mut units, offset);
                self.on_grid(&Decimal::new(false, &units, unit + digits.len() as i32))
            }
        })
    }

    /// Whether the last digit of a cell is finer than any member, so that only zeros can follow.
    pub fn is_exhausted(&self, magnitude: i32, unit: i32) -> bool {
        self.grid(magnitude).exponent() >= unit
    }

    /// Whether every value that the notation can write is a member, within each interval.
    pub fn is_dense(&self) -> bool {
        self.avoid.is_empty() && self.grid(0) == Step::power_of_ten(self.reach.finest)
    }

    /// The absolute value from which every larger one that the notation can write is a member.
    pub fn floor(&self, negative: bool) -> Option<&Decimal> {
        let (low, high) = self.spans(negative).last()?;
        let nines = high.digits.len() as i32 == self.reach.largest - self.reach.finest
            && high.magnitude == self.reach.largest
            && high.digits.iter().all(|&digit| digit == 9);
        (nines && self.is_dense()).then_some(low)
    }

    /// How many members differ also as doubles (if they are rounded), counting no further than `cap`.
    pub fn count(&self, cap: u64) -> u64 {
        let successor = |value: &Decimal| {
            let cut = Cut { value: value.clone(), after: true };
            self.nearest(&self.kept_as_double(cut, true), true)
        };
        let members = self.spans.iter().flatten().flat_map(|(low, high)| {
            std::iter::successors(Some(low.clone()), &successor)
                .take_while(move |value| value <= high)
        });
        cap.min(u64::from(self.zero) + members.take(cap as usize).count() as u64)
    }
}
