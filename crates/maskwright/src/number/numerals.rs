//! The spelling rules for numbers: which texts, and which starts of texts, a number set allows.

use super::decimal::{Decimal, FAITHFUL_DIGITS};
use super::lane::{Lane, Reach};
use super::set::{Notation, NumberSet};
use super::step::Step;
use super::typed::{Part, Typed};
use crate::options::Spelling;

/// The longest run of digits, unless the set's own numbers need more.
const RUN: i32 = 20;
const EXPONENT_DIGITS: i32 = 3;
/// The magnitudes between which a double is neither zero nor infinite.
const SMALLEST: i32 = -323;
const LARGEST: i32 = 309;

/// The texts that spell the members of a number set.
#[derive(Debug)]
pub(crate) enum Numerals {
    /// Exactly these, in byte order.
    Listed(Vec<String>),
    Ruled(Box<Rules>),
}

#[derive(Debug)]
pub(crate) struct Rules {
    /// Members as integer literals, with a fraction, and with an exponent.
    bare: Lane,
    pointed: Lane,
    scaled: Lane,
    /// The most digits before and after the point.
    whole: i32,
    fraction: i32,
    /// Whether an exponent may follow digits that are not valid without it.
    free: bool,
    negative_zero: bool,
    /// For each sign, whether all that can be written from 1 on is a member.
    open: [bool; 2],
}

/// How many more digits can follow a start, in the same run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outlook {
    /// Any digits, up to this many, can follow.
    pub sure: u32,
    /// Past this many only zeros can follow, and before the point not even those.
    pub possible: u32,
    /// After the point, zeros can follow the sure digits up to this many in all.
    pub padded: u32,
}

impl Numerals {
    pub fn new(set: &NumberSet, spelling: Spelling) -> Self {
        let ends = set.spans.iter().flat_map(|(low, high)| [&low.value, &high.value]);
        let ends = ends.filter(|end| !end.is_infinite());
        let step = set.step.map_or((0, 0), |step| (step.ceiling(), step.exponent()));
        let largest = ends.clone().map(|end| end.magnitude).fold(step.0, i32::max);
        let finest = ends.map(Decimal::lowest).fold(step.1, i32::min);
        if set.notation == Notation::Listed && largest <= RUN && finest >= -RUN {
            let mut texts: Vec<_> =
                set.spans.iter().map(|(point, _)| point.value.to_string()).collect();
            texts.sort_unstable();
            return Self::Listed(texts);
        }
        let needed = |digits: i32, most| if digits < RUN { RUN } else { (digits + 1).min(most) };
        let runs = (needed(largest, LARGEST), needed(-finest, -SMALLEST));
        let mut rules = Rules::new(set, runs);
        rules.free = spelling == Spelling::Any
            || (runs != (RUN, RUN) && Rules::new(set, (RUN, RUN)).is_empty());
        rules.negative_zero |= spelling == Spelling::Any;
        Self::Ruled(Box::new(rules))
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Listed(texts) => texts.is_empty(),
            Self::Ruled(rules) => rules.is_empty() && (!rules.free || rules.scaled.is_empty()),
        }
    }

    /// Whether some member's spelling starts with `typed`.
    pub fn allows(&self, typed: &Typed) -> bool {
        match self {
            Self::Listed(texts) => starting(texts, typed).is_some(),
            Self::Ruled(rules) => rules.allows(typed),
        }
    }

    /// Whether `typed` is a whole spelling of a member.
    pub fn accepts(&self, typed: &Typed) -> bool {
        match self {
            Self::Listed(texts) => {
                starting(texts, typed).is_some_and(|text| text.len() == typed.text.len())
            }
            Self::Ruled(rules) if typed.part == Part::Exponent => {
                rules.takes_exponent(typed) && rules.holds(&rules.scaled, typed, &typed.size())
            }
            Self::Ruled(rules) => typed.part.is_final() && rules.accepts_mantissa(typed),
        }
    }

    /// What digits can follow an allowed start.
    pub fn outlook(&self, typed: &Typed) -> Outlook {
        match self {
            Self::Ruled(rules) if !rules.free && typed.part < Part::Mark => rules.outlook(typed),
            _ => Outlook { possible: u32::MAX, ..Outlook::default() },
        }
    }

    /// If the digits so far no longer matter until an exponent, how many more their run may have,
    /// and how many of those may be other than zeros.
    pub fn settled(&self, typed: &Typed) -> Option<[u32; 2]> {
        let Self::Ruled(rules) = self else { return None };
        let most = if typed.part <= Part::Whole { rules.whole } else { rules.fraction };
        let more = (most as u32).saturating_sub(typed.run());
        if typed.part < Part::Mark && rules.open_fraction(typed).is_some() {
            return Some([more; 2]).filter(|_| rules.allows(typed));
        } else if let Some(free) = rules.free_digits(typed) {
            return Some([more, free]).filter(|_| rules.allows(typed));
        }
        let size = typed.scaled(0);
        let past = |lane: &Lane| {
            lane.floor(typed.negative).is_some_and(|floor| {
                *floor <= size || (lane.zero && *floor == Decimal::power_of_ten(-rules.fraction))
            })
        };
        let integer = rules.pointed.is_empty() && rules.scaled.is_empty();
        let settled = match typed.part {
            _ if rules.free => false,
            Part::Whole => past(&rules.bare) && (integer || past(&rules.pointed)),
            Part::Zero => !integer && rules.bare.zero && past(&rules.pointed),
            Part::Point | Part::Fraction => past(&rules.pointed),
            _ => false,
        };
        settled.then_some([more; 2])
    }

    /// What makes a member of `typed`, if members are sparse and arithmetic finds one near it.
    pub fn sparse_rest(&self, typed: &Typed) -> Option<Vec<u8>> {
        let Self::Ruled(rules) = self else { return None };
        if typed.digits.is_empty() || typed.part >= Part::Mark {
            return None;
        }
        let (start, len) = (&typed.text[usize::from(typed.negative)..], typed.digits.len());
        let plain = |lane: &Lane, magnitude| {
            let member = lane.sparse_member(&typed.digits, magnitude)?.to_string();
            member.as_bytes().strip_prefix(start).map(<[u8]>::to_vec)
        };
        let scaled = |magnitude| {
            let member = rules.scaled.sparse_member(&typed.digits, magnitude)?;
            let more =
                member.digits.get(len..).unwrap_or_default().iter().map(|digit| b'0' + digit);
            let mut rest: Vec<u8> = more.collect();
            let written = Typed::new(&[typed.text, &rest].concat()).magnitude();
            rest.extend(format!("e{}", member.magnitude - written).bytes());
            Some(rest)
        };
        let places =
            typed.magnitude()..=if typed.part == Part::Whole { RUN } else { typed.magnitude() };
        let plain = places.flat_map(|at| [plain(&rules.bare, at), plain(&rules.pointed, at)]);
        let scaled = (len as i32..len as i32 + RUN).filter(|_| rules.free).map(scaled);
        plain.chain(scaled).flatten().find(|rest| {
            let text = [typed.text, rest].concat();
            self.allows(&Typed::new(&text)) && self.accepts(&Typed::new(&text))
        })
    }

    /// No spelling has more bytes.
    pub fn longest(&self) -> u32 {
        match self {
            Self::Listed(texts) => texts.iter().map(String::len).max().unwrap_or(0) as u32,
            Self::Ruled(rules) if self.is_bare() => rules.whole as u32 + 1,
            Self::Ruled(rules) => {
                ((rules.whole + rules.fraction) * (1 + i32::from(rules.free)) + EXPONENT_DIGITS + 4)
                    as u32
            }
        }
    }

    /// Whether each member is an integer with one spelling (zero's sign apart).
    pub fn is_bare(&self) -> bool {
        match self {
            Self::Listed(texts) => texts.iter().all(|text| !text.contains('.')),
            Self::Ruled(rules) => rules.pointed.is_empty() && rules.scaled.is_empty(),
        }
    }

    /// How many members differ also as doubles, counting no further than `cap`.
    pub fn count(&self, cap: u64) -> u64 {
        match self {
            Self::Listed(texts) => {
                let rounded = |text: &String| match text.parse::<f64>() {
                    Ok(double) if text.contains('.') => double.to_string(),
                    _ => text.clone(),
                };
                cap.min(texts.iter().map(rounded).collect::<foldhash::HashSet<_>>().len() as u64)
            }
            Self::Ruled(rules) => match rules.bare.count(cap) {
                count if count == cap => cap,
                count => count.max(rules.pointed.count(cap)),
            },
        }
    }

    /// The spellings of the members that lie nearest to zero or at the end of an interval.
    pub fn landmarks(&self) -> Vec<String> {
        match self {
            Self::Listed(texts) => texts.clone(),
            Self::Ruled(rules) => {
                let mut texts =
                    Vec::from_iter((rules.bare.zero || rules.pointed.zero).then(|| "0".into()));
                for (lane, sign) in [&rules.bare, &rules.pointed]
                    .into_iter()
                    .flat_map(|lane| [(lane, ""), (lane, "-")])
                {
                    let ends = lane.spans(sign == "-").iter().flat_map(|(low, high)| [low, high]);
                    texts.extend(ends.map(|end| format!("{sign}{end}")));
                }
                texts
            }
        }
    }
}

/// The first of `texts` that starts with what is typed.
fn starting<'a>(texts: &'a [String], typed: &Typed) -> Option<&'a String> {
    let at = texts.partition_point(|text| text.as_bytes() < typed.text);
    texts.get(at).filter(|text| text.as_bytes().starts_with(typed.text))
}

impl Rules {
    fn new(set: &NumberSet, (whole, fraction): (i32, i32)) -> Self {
        let bare =
            Lane::new(set, Reach { finest: 0, largest: whole, significant: whole, rounded: false });
        // More digits could round onto a multiple that must be avoided.
        let significant = if set.avoid.is_empty() { whole + fraction } else { FAITHFUL_DIGITS };
        let integers = set.step.is_some_and(|step| step.is_multiple_of(Step::ONE));
        let rounded = |finest, largest| match set.notation {
            Notation::Bare => Lane::default(),
            Notation::Listed if integers => Lane::default(),
            _ => Lane::new(set, Reach { finest, largest, significant, rounded: true }),
        };
        let (pointed, scaled) = (rounded(-fraction, whole), rounded(SMALLEST, LARGEST));
        // Otherwise a model that wants -5 under `minimum: 0` would be led into -0.
        let negative_zero = [&bare, &pointed].iter().any(|lane| !lane.spans(true).is_empty());
        let from_one = |lane: &Lane, negative| {
            lane.floor(negative).is_some_and(|floor| *floor <= Decimal::power_of_ten(0))
        };
        let integer = pointed.is_empty() && scaled.is_empty();
        let open = [false, true]
            .map(|negative| from_one(&bare, negative) && (integer || from_one(&pointed, negative)));
        Self { bare, pointed, scaled, whole, fraction, free: false, negative_zero, open }
    }

    fn is_empty(&self) -> bool {
        self.bare.is_empty() && self.pointed.is_empty()
    }

    /// Where only the lengths of its runs decide about `typed`, the most digits after the point.
    #[inline]
    fn open_fraction(&self, typed: &Typed) -> Option<i32> {
        let is_open = self.open[usize::from(typed.negative)]
            && !self.free
            && typed.whole > 0
            && typed.part <= Part::Mark;
        is_open.then(|| if self.pointed.is_empty() { 0 } else { self.fraction })
    }

    /// In a fraction that any digits can go on with up to a place, and then only zeros, how many.
    fn free_digits(&self, typed: &Typed) -> Option<u32> {
        let in_fraction = matches!(typed.part, Part::Point | Part::Fraction);
        (in_fraction && !self.free && !typed.digits.is_empty())
            .then(|| self.pointed.free_digits(typed.negative, &typed.digits, typed.magnitude()))?
    }

    fn holds_zero(&self, lane: &Lane, typed: &Typed) -> bool {
        lane.zero && (!typed.negative || self.negative_zero)
    }

    fn holds(&self, lane: &Lane, typed: &Typed, size: &Decimal) -> bool {
        if size.is_zero() {
            self.holds_zero(lane, typed)
        } else {
            lane.contains(typed.negative, size)
        }
    }

    fn accepts_mantissa(&self, typed: &Typed) -> bool {
        if let Some(fraction) = self.open_fraction(typed) {
            return typed.whole <= self.whole && typed.fraction <= fraction;
        }
        let lane = if typed.fraction == 0 { &self.bare } else { &self.pointed };
        typed.fraction <= self.fraction && self.holds(lane, typed, &typed.scaled(0))
    }

    fn takes_exponent(&self, typed: &Typed) -> bool {
        if self.free { self.within_free_runs(typed) } else { self.accepts_mantissa(typed) }
    }

    /// With a free exponent the point may stand anywhere, so only significant digits are bounded.
    fn within_free_runs(&self, typed: &Typed) -> bool {
        let (digits, most) = (typed.digits.len() as i32, self.whole + self.fraction);
        digits <= most + i32::from(typed.fraction > 0) && typed.fraction - digits <= self.fraction
    }

    fn allows(&self, typed: &Typed) -> bool {
        if let Some(fraction) = self.open_fraction(typed) {
            return self.accepts_mantissa(typed) && (typed.part == Part::Whole || fraction > 0);
        }
        let (negative, digits) = (typed.negative, &typed.digits[..]);
        let lanes = [&self.bare, &self.pointed, &self.scaled];
        // Whether `lane` has a member of one of these magnitudes that starts with the digits.
        let reaches = |lane: &Lane, low: i32, high: i32| {
            let mut magnitudes = lane.magnitudes(negative, low..=high).rev();
            if digits.is_empty() {
                return self.holds_zero(lane, typed) || magnitudes.next().is_some();
            }
            magnitudes.any(|magnitude| lane.cell(negative, digits, magnitude).is_some())
        };
        let (low, high) = match typed.part {
            Part::Nothing => return true,
            Part::Minus => {
                return lanes[..2 + usize::from(self.free)]
                    .iter()
                    .any(|lane| reaches(lane, i32::MIN, i32::MAX));
            }
            Part::Mark | Part::ExponentSign | Part::Exponent => return self.allows_exponent(typed),
            Part::Whole => (typed.whole, self.whole),
            _ if digits.is_empty() => (i32::MIN, -typed.fraction),
            _ => (typed.magnitude(), typed.magnitude()),
        };
        (typed.part <= Part::Whole && reaches(&self.bare, low, high))
            || (typed.fraction <= self.fraction && reaches(&self.pointed, low, high))
            || (self.free
                && self.within_free_runs(typed)
                && reaches(&self.scaled, i32::MIN, i32::MAX))
    }

    fn allows_exponent(&self, typed: &Typed) -> bool {
        if typed.exponent_len > EXPONENT_DIGITS || !self.takes_exponent(typed) {
            return false;
        }
        if typed.digits.is_empty() {
            return self.holds_zero(&self.scaled, typed);
        }
        let signs: &[i32] = match typed.part {
            Part::Mark => &[1, -1],
            _ if typed.exponent_negative => &[-1],
            _ => &[1],
        };
        let more = (0..=EXPONENT_DIGITS - typed.exponent_len).map(|more| 10i32.pow(more as u32));
        more.flat_map(|width| signs.iter().map(move |sign| (width, sign))).any(|(width, sign)| {
            let ends = [typed.exponent * width, (typed.exponent + 1) * width - 1];
            let [a, b] = ends.map(|exponent| typed.magnitude() + sign * exponent);
            self.scaled.contains_scaled(typed.negative, &typed.digits, a.min(b)..=a.max(b))
        })
    }

    fn outlook(&self, typed: &Typed) -> Outlook {
        if let Some(fraction) = self.open_fraction(typed) {
            let more = (if typed.part == Part::Whole { self.whole } else { fraction } as u32)
                .saturating_sub(typed.run());
            return Outlook { sure: more, possible: more, padded: 0 };
        }
        let (negative, digits) = (typed.negative, &typed.digits[..]);
        let mut outlook = Outlook::default();
        if typed.part == Part::Whole {
            for lane in [&self.bare, &self.pointed] {
                for magnitude in lane.magnitudes(negative, typed.whole..=self.whole).rev() {
                    let more = (magnitude - typed.whole) as u32;
                    if more <= outlook.sure {
                        break;
                    }
                    if let Some(spare) = lane.cell(negative, digits, magnitude) {
                        outlook.possible = outlook.possible.max(more);
                        outlook.sure = outlook.sure.max(more.min(spare as u32));
                    }
                }
            }
        } else if let Some(free) = self.free_digits(typed) {
            let padded = (self.fraction - typed.fraction) as u32;
            outlook = Outlook { sure: free, possible: free, padded };
        } else if typed.part >= Part::Point && !digits.is_empty() {
            if !self.pointed.is_exhausted(typed.magnitude(), -typed.fraction) {
                outlook.sure =
                    self.pointed.cell(negative, digits, typed.magnitude()).unwrap_or(0) as u32;
                outlook.possible = u32::MAX;
            }
        } else if typed.part != Part::Zero {
            outlook.possible = u32::MAX;
        }
        outlook
    }
}
