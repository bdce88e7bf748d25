//! Resource quantities such as `500m`, `1.5Gi` and `2e3`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde_json::Value;

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// The power of ten of the smallest amount, to which anything finer is rounded up.
const NANO: i64 = -9;

/// Why a text is not a quantity, in the API server's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Not a number followed by a suffix.
    #[error(
        "quantities must match the regular expression \
         '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
    )]
    Format,
    /// An unknown suffix.
    #[error("unable to parse quantity's suffix")]
    Suffix,
}

/// An exact amount. It compares by amount, and prints as the API server stores it: `0.5` as `500m`.
#[derive(Clone, Debug)]
pub struct Quantity {
    amount: Decimal,
    notation: Notation,
    /// A spelling that Kubernetes takes for canonical and keeps, such as `1.500`.
    spelling: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Notation {
    Decimal,
    /// With the suffix's power of 1024.
    Binary(usize),
    Exponent,
}

/// `digits` × 10^`exponent`, with no zero at either end of the digits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Quantity {
    /// Reads a quantity.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.is_empty() {
            return Err(Error::Format);
        }
        let (whole, rest) = leading_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
        let (notation, power) = notation(suffix)?;
        let mut exponent = power - fraction.len() as i64;
        let whole = whole.trim_start_matches('0');
        let mut digits = [whole, fraction].concat();

        let keeps_spelling = match notation {
            Notation::Binary(power) => {
                let is_short = fraction.is_empty() && whole.len() + 3 * power <= 14;
                is_short && whole.parse::<u64>().is_ok_and(|number| number % 8 != 0)
            }
            _ => {
                let is_short = digits.len() <= 18 && exponent >= NANO;
                is_short && exponent % 3 == 0 && !whole.is_empty() && !digits.ends_with("000")
            }
        };
        if let Notation::Binary(power) = notation {
            digits = multiply_add(&digits, 1 << (10 * power), 0);
        }
        if exponent < NANO {
            let (kept, finer) =
                digits.split_at(digits.len().saturating_sub((NANO - exponent) as usize));
            digits = multiply_add(kept, 1, finer.bytes().any(|digit| digit != b'0').into());
            exponent = NANO;
        }
        let mut amount = Decimal::new(&digits, exponent);
        if matches!(notation, Notation::Binary(_)) {
            amount = amount.min(Decimal::new(&i64::MAX.to_string(), 0));
        }
        amount.negative = text.starts_with('-') && !amount.digits.is_empty();
        Ok(Self {
            amount,
            notation,
            spelling: keeps_spelling.then(|| text.to_owned()),
        })
    }

    /// Reads a field, which may hold a string or a number.
    pub fn from_value(value: &Value) -> Result<Self, Error> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => Err(Error::Format),
        }
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        let Decimal {
            digits, exponent, ..
        } = &self.amount;
        format!("{}0{digits}e{exponent}", self.amount.sign())
            .parse()
            .unwrap_or_default()
    }
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// What a suffix stands for, and its power of ten.
fn notation(suffix: &str) -> Result<(Notation, i64), Error> {
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    if let Some(index) = position(&DECIMAL_SUFFIXES) {
        Ok((Notation::Decimal, NANO + 3 * index as i64))
    } else if let Some(power) = position(&BINARY_SUFFIXES) {
        Ok((Notation::Binary(power), 0))
    } else if let Some(Ok(power)) = suffix.strip_prefix(['e', 'E']).map(str::parse::<i32>) {
        Ok((Notation::Exponent, power.into()))
    } else {
        let rest = suffix.trim_start_matches(|c| "eEinumkKMGTP".contains(c));
        let (_, rest) = leading_digits(rest.strip_prefix(['+', '-']).unwrap_or(rest));
        Err(if rest.is_empty() {
            Error::Suffix
        } else {
            Error::Format
        })
    }
}

fn multiply_add(digits: &str, factor: u128, mut carry: u128) -> String {
    let mut reversed = String::new();
    for digit in digits.bytes().rev() {
        carry += u128::from(digit - b'0') * factor;
        reversed.push(char::from(b'0' + (carry % 10) as u8));
        carry /= 10;
    }
    carry
        .to_string()
        .chars()
        .chain(reversed.chars().rev())
        .collect()
}

impl Decimal {
    fn new(digits: &str, exponent: i64) -> Self {
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        match digits.trim_matches('0') {
            "" => Self::default(),
            digits => Self {
                negative: false,
                digits: digits.to_owned(),
                exponent: exponent + zeros as i64,
            },
        }
    }

    fn sign(&self) -> &'static str {
        if self.negative { "-" } else { "" }
    }

    fn magnitude(&self) -> (bool, i64, &str) {
        (
            !self.digits.is_empty(),
            self.digits.len() as i64 + self.exponent,
            &self.digits,
        )
    }

    fn whole_magnitude(&self) -> Option<u64> {
        let scale = 10_u64.checked_pow(self.exponent.try_into().ok()?)?;
        self.digits.parse::<u64>().ok()?.checked_mul(scale)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_magnitude = self.magnitude().cmp(&other.magnitude());
        let by_amount = if self.negative {
            by_magnitude.reverse()
        } else {
            by_magnitude
        };
        other.negative.cmp(&self.negative).then(by_amount)
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.amount.cmp(&other.amount)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.amount == other.amount
    }
}

impl Eq for Quantity {}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Decimal {
            digits, exponent, ..
        } = &self.amount;
        let sign = self.amount.sign();
        if let Some(spelling) = &self.spelling {
            return f.write_str(spelling);
        }
        if digits.is_empty() {
            return f.write_str("0");
        }
        if let (Notation::Binary(_), Some(whole @ 1024..)) =
            (self.notation, self.amount.whole_magnitude())
        {
            let power = whole.trailing_zeros() as usize / 10;
            return write!(
                f,
                "{sign}{}{}",
                whole >> (10 * power),
                BINARY_SUFFIXES[power]
            );
        }
        let zeros = exponent.rem_euclid(3);
        let power = exponent - zeros;
        write!(f, "{sign}{digits}{}", "0".repeat(zeros as usize))?;
        match DECIMAL_SUFFIXES.get(((power - NANO) / 3) as usize) {
            Some(suffix) if self.notation != Notation::Exponent || power == 0 => {
                f.write_str(suffix)
            }
            _ => write!(f, "e{power}"),
        }
    }
}
