//! Random strings and numbers, drawn from the run's seed.

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    function("randAlphaNum", &[Int], |m, a| {
        drawn(m, a[0], u8::is_ascii_alphanumeric)
    })
    .not_hermetic(),
    function("randAlpha", &[Int], |m, a| {
        drawn(m, a[0], u8::is_ascii_alphabetic)
    })
    .not_hermetic(),
    function("randNumeric", &[Int], |m, a| {
        drawn(m, a[0], u8::is_ascii_digit)
    })
    .not_hermetic(),
    function("randAscii", &[Int], |m, a| {
        drawn(m, a[0], |byte| (b' '..=b'~').contains(byte))
    })
    .not_hermetic(),
    function("randBytes", &[Int], |m, a| match a[0].integer() {
        ..0 => fail!("runtime error: makeslice: len out of range"),
        _ => drawn(m, a[0], |_| true)
            .and_then(|bytes| m.string(BASE64_STANDARD.encode(bytes.bytes()))),
    })
    .not_hermetic(),
    function("randInt", &[Int, Int], |m, a| {
        match a[0].integer()..a[1].integer() {
            range if range.is_empty() => fail!("invalid argument to Intn"),
            range => Ok(Value::int(m.random().random_range(range))),
        }
    }),
    function("uuidv4", &[], |m, _| {
        let bits = m.random().random::<u128>() & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
        let hex = format!("{bits:032x}");
        m.string(
            [
                &hex[..8],
                &hex[8..12],
                &hex[12..16],
                &hex[16..20],
                &hex[20..],
            ]
            .join("-"),
        )
    })
    .not_hermetic(),
    function("shuffle", &[Str], |m, a| {
        m.heap.spend(a[0].bytes().len())?;
        let mut characters: Vec<char> = a[0].text().chars().collect();
        characters.shuffle(m.random());
        m.string(String::from_iter(characters))
    }),
];

fn drawn<'a>(m: &mut Machine<'a>, count: Value<'a>, fits: fn(&u8) -> bool) -> Result<Value<'a>> {
    let count = count.integer().max(0) as usize;
    m.heap.admit_text(count)?;
    m.heap.spend(20 + count)?;
    let alphabet: Vec<u8> = (0..=u8::MAX).filter(fits).collect();
    let random = m.random();
    let text: Vec<u8> = (0..count)
        .map(|_| alphabet[random.random_range(0..alphabet.len())])
        .collect();
    m.string(text)
}
