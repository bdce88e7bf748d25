//! The verbs for numbers.

use super::{Printer, Spec, is_printable, quote};
use crate::template::value::IntKind;

/// The fewest digits that give a float back, and the power of ten of the first.
pub(crate) fn shortest_digits(number: f64) -> (String, i32) {
    split_exponent(&format!("{:e}", number.abs()))
}

fn split_exponent(scientific: &str) -> (String, i32) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    (mantissa.replace('.', ""), exponent.parse().unwrap_or(0))
}

fn scientific((digits, exponent): &(String, i32)) -> String {
    let (first, rest) = digits.split_at(1);
    let point = if rest.is_empty() { "" } else { "." };
    format!("{first}{point}{rest}e{exponent:+03}")
}

/// `%g`. With `padded`, trailing zeros stay.
fn general(number: f64, precision: Option<usize>, padded: bool) -> String {
    let (mut digits, exponent) = match precision {
        Some(count) => split_exponent(&format!("{number:.*e}", count.max(1) - 1)),
        None => shortest_digits(number),
    };
    let limit = precision.map_or(6, |count| count.max(1));
    if padded {
        digits = format!("{digits:0<limit$}");
    } else {
        digits.truncate(digits.trim_end_matches('0').len().max(1));
    }
    if exponent < -4 || exponent >= limit as i32 {
        return scientific(&(digits, exponent));
    }
    match usize::try_from(exponent).map(|exponent| exponent + 1) {
        Err(_) => format!(
            "0.{}{digits}",
            "0".repeat(exponent.unsigned_abs() as usize - 1)
        ),
        Ok(whole) if whole >= digits.len() => format!("{digits:0<whole$}"),
        Ok(whole) => format!("{}.{}", &digits[..whole], &digits[whole..]),
    }
}

/// The mantissa as an integer, and the power of two that it is multiplied by.
fn binary_parts(number: f64) -> (u64, i32) {
    let (fraction, exponent) = (
        number.to_bits() & ((1 << 52) - 1),
        (number.to_bits() >> 52) as i32,
    );
    if exponent == 0 {
        (fraction, -1074)
    } else {
        (fraction | 1 << 52, exponent - 1075)
    }
}

fn hexadecimal(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = binary_parts(number);
    let shift = if mantissa == 0 {
        0
    } else {
        mantissa.leading_zeros() - 11
    };
    let mut exponent = if mantissa == 0 {
        0
    } else {
        exponent + 52 - shift as i32
    };
    let mut mantissa = mantissa << shift;
    if let Some(count @ ..13) = precision {
        let unit = (1u64 << (52 - 4 * count)) as f64;
        mantissa = ((mantissa as f64 / unit).round_ties_even() * unit) as u64;
        let carried = mantissa >> 53;
        exponent += carried as i32;
        mantissa >>= carried;
    }
    let all = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let fraction = format!("{:0<1$}", all.trim_end_matches('0'), precision.unwrap_or(0));
    let point = if fraction.is_empty() { "" } else { "." };
    format!("0x{}{point}{fraction}p{exponent:+03}", mantissa >> 52)
}

/// Rust's formatting takes no more than this, and no float has so many digits.
const MOST_DIGITS: usize = 2_000;

impl Printer<'_, '_> {
    fn sign(&self, negative: bool) -> &'static str {
        match self.spec {
            _ if negative => "-",
            Spec { plus: true, .. } => "+",
            Spec { space: true, .. } => " ",
            _ => "",
        }
    }

    fn pad_with_spaces(&mut self, text: &str) -> bool {
        let zero = std::mem::take(&mut self.spec.zero);
        self.pad(text.as_bytes());
        self.spec.zero = zero;
        true
    }

    pub(super) fn integer(&mut self, number: i64, kind: IntKind, verb: char) -> bool {
        let Spec {
            sharp,
            plus,
            zero,
            minus,
            width,
            precision,
            go_syntax,
            ..
        } = self.spec;
        let unsigned = matches!(kind, IntKind::Uint8 | IntKind::Uint64);
        let magnitude = if unsigned {
            number as u64
        } else {
            number.unsigned_abs()
        };
        let character = u32::try_from(number).ok().and_then(char::from_u32);
        let shown = character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let when_sharp = |prefix| if sharp { prefix } else { "" };
        let (prefix, mut digits) = match verb {
            'v' if go_syntax && unsigned => ("0x", format!("{magnitude:x}")),
            'v' | 'd' => ("", magnitude.to_string()),
            'b' => (when_sharp("0b"), format!("{magnitude:b}")),
            'o' => ("", format!("{magnitude:o}")),
            'O' => ("0o", format!("{magnitude:o}")),
            'x' => (when_sharp("0x"), format!("{magnitude:x}")),
            'X' => (when_sharp("0X"), format!("{magnitude:X}")),
            'c' => return self.pad(shown.as_bytes()),
            'q' => {
                let mut quoted = Vec::new();
                quote(&mut quoted, shown.as_bytes(), '\'', plus);
                return self.pad(&quoted);
            }
            'U' => {
                let glyph = character.filter(|&c| sharp && is_printable(c));
                let glyph = glyph.map(|c| format!(" '{c}'")).unwrap_or_default();
                let digits = precision.unwrap_or(0).clamp(4, MOST_DIGITS);
                return self.pad_with_spaces(&format!("U+{number:0digits$X}{glyph}"));
            }
            _ => return false,
        };
        let sign = self.sign(number < 0 && !unsigned);
        let least = match precision {
            Some(0) if number == 0 => return self.pad_with_spaces(""),
            Some(least) => least,
            None if zero && !minus => width.saturating_sub(sign.len()),
            None => 0,
        };
        digits.insert_str(0, &"0".repeat(least.saturating_sub(digits.len())));
        if sharp && matches!(verb, 'o' | 'O') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad_with_spaces(&[sign, prefix, &digits].concat())
    }

    pub(super) fn float(&mut self, number: f64, verb: char) -> bool {
        let Spec {
            sharp,
            zero,
            minus,
            width,
            precision,
            ..
        } = self.spec;
        let precision = precision.map(|count| count.min(MOST_DIGITS));
        let magnitude = number.abs();
        let mut sign = self.sign(number.is_sign_negative() && !number.is_nan());
        let mut digits = match verb {
            _ if !"vbeEfFgGxX".contains(verb) => return false,
            _ if !number.is_finite() => {
                sign = if sign.is_empty() && !number.is_nan() {
                    "+"
                } else {
                    sign
                };
                return self.pad_with_spaces(
                    &[sign, if number.is_nan() { "NaN" } else { "Inf" }].concat(),
                );
            }
            'v' | 'g' | 'G' => general(magnitude, precision, sharp),
            'e' | 'E' => scientific(&split_exponent(&format!(
                "{magnitude:.*e}",
                precision.unwrap_or(6)
            ))),
            'f' | 'F' => format!("{magnitude:.*}", precision.unwrap_or(6)),
            'b' => format!(
                "{}p{:+}",
                binary_parts(magnitude).0,
                binary_parts(magnitude).1
            ),
            _ => hexadecimal(magnitude, precision),
        };
        if sharp && verb != 'b' && !digits.contains('.') {
            digits.insert(digits.find(['e', 'p']).unwrap_or(digits.len()), '.');
        }
        if verb.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let zeros = if zero && !minus {
            width.saturating_sub(sign.len() + digits.len())
        } else {
            0
        };
        self.pad_with_spaces(&[sign, &"0".repeat(zeros), &digits].concat())
    }

    pub(super) fn complex(&mut self, real: f64, imaginary: f64, verb: char) -> bool {
        let (spec, start) = (self.spec, self.out.len());
        self.out.push(b'(');
        if !self.float(real, verb) {
            self.out.truncate(start);
            return false;
        }
        self.spec.plus = true;
        self.float(imaginary, verb);
        self.spec = spec;
        self.out.extend_from_slice(b"i)");
        true
    }
}
