//! Hashing, deriving and encrypting with passwords.

use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::{NoPadding, Pkcs7};
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use rand::RngExt;

use super::COSTLY_STEPS;
use crate::template::functions::encoding::decode_base64;
use crate::template::functions::prelude::*;

pub(in crate::template::functions) static FUNCTIONS: &[Function] = &[
    function("bcrypt", &[Str], |m, a| {
        bcrypt(m, a[0]).and_then(|hash| m.string(hash))
    }),
    function("htpasswd", &[Str, Str], |m, a| match a[0].text() {
        user if user.contains(':') => m.string(format!("invalid username: {user}")),
        user => bcrypt(m, a[1]).and_then(|hash| m.string(format!("{user}:{hash}"))),
    }),
    function("encryptAES", &[Str, Str], encrypt),
    function("decryptAES", &[Str, Str], decrypt),
];

fn bcrypt<'a>(m: &mut Machine<'a>, password: Value<'a>) -> Result<String> {
    const COST: u32 = 10;
    if password.bytes().len() > 72 {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into(),
        );
    }
    m.heap.spend(COSTLY_STEPS)?;
    let hash = bcrypt::hash_with_salt(password.bytes(), COST, m.random().random());
    Ok(hash
        .map_err(|error| error.to_string())?
        .format_for_version(bcrypt::Version::TwoA))
}

/// The password itself, cut or padded with zeros.
fn aes_key(password: Value<'_>) -> [u8; 32] {
    std::array::from_fn(|at| password.bytes().get(at).copied().unwrap_or(0))
}

fn encrypt<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    if !a[1].is_true() {
        return Ok(a[1]);
    }
    let start: [u8; 16] = m.random().random();
    let cipher = cbc::Encryptor::<aes::Aes256>::new(&aes_key(a[0]).into(), &start.into());
    m.string(
        BASE64_STANDARD.encode(
            [
                &start[..],
                &cipher.encrypt_padded_vec::<Pkcs7>(a[1].bytes()),
            ]
            .concat(),
        ),
    )
}

fn decrypt<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    if !a[1].is_true() {
        return Ok(a[1]);
    }
    let sealed = decode_base64(a[1].bytes())?;
    let opened = sealed
        .split_first_chunk::<16>()
        .and_then(|(start, blocks)| {
            let cipher = cbc::Decryptor::<aes::Aes256>::new(&aes_key(a[0]).into(), start.into());
            let mut text = cipher.decrypt_padded_vec::<NoPadding>(blocks).ok()?;
            text.truncate(text.len().checked_sub((*text.last()?).into())?);
            Some(text)
        });
    m.string(opened.ok_or("the text was not encrypted with this password")?)
}
