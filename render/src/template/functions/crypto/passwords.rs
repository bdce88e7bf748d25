//! Hashing, deriving and encrypting with passwords.

use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::{NoPadding, Pkcs7};
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use rand::RngExt;
use ring::hmac;

use super::COSTLY_STEPS;
use crate::template::functions::encoding::decode_base64;
use crate::template::functions::prelude::*;
use crate::template::heap::Effort;

pub(in crate::template::functions) static FUNCTIONS: &[Function] = &[
    function("bcrypt", &[Str], |m, a| {
        bcrypt(m, a[0]).and_then(|hash| m.string(hash))
    }),
    function("htpasswd", &[Str, Str], |m, a| match a[0].text() {
        user if user.contains(':') => m.string(format!("invalid username: {user}")),
        user => bcrypt(m, a[1]).and_then(|hash| m.string(format!("{user}:{hash}"))),
    }),
    function(
        "derivePassword",
        &[Parameter::Named("uint32"), Str, Str, Str, Str],
        derive,
    ),
    function("encryptAES", &[Str, Str], encrypt),
    function("decryptAES", &[Str, Str], decrypt),
];

fn bcrypt<'a>(m: &mut Machine<'a>, password: Value<'a>) -> Result<String> {
    if password.bytes().len() > 72 {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into(),
        );
    }
    let cost = match m.heap.spend_costly(COSTLY_STEPS)? {
        Effort::Full => 10,
        Effort::Rehearsal => 4,
    };
    let hash = bcrypt::hash_with_salt(password.bytes(), cost, m.random().random());
    Ok(hash
        .map_err(|error| error.to_string())?
        .format_for_version(bcrypt::Version::TwoA))
}

/// The shapes of the Master Password algorithm, by the name of a password's type.
fn shapes(name: &[u8]) -> Option<&'static str> {
    Some(match name {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv \
             CvccCvcvCvcvno CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc \
             CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno \
             CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc \
             CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(class: u8) -> &'static [u8] {
    const ALL: &[u8] = b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()";
    match class {
        b'v' => &ALL[5..10],
        b'C' => &ALL[10..31],
        b'c' => &ALL[31..52],
        b'a' => &ALL[..52],
        b'n' => &ALL[52..62],
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => ALL,
    }
}

fn derive<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (counter, password, user, site) = (
        a[0].integer() as u32,
        a[2].bytes(),
        a[3].bytes(),
        a[4].bytes(),
    );
    let Some(shapes) = shapes(a[1].bytes()) else {
        return m.string(format!("cannot find password template {}", a[1].text()));
    };
    let cost = match m.heap.spend_costly(2 * COSTLY_STEPS)? {
        Effort::Full => 15,
        Effort::Rehearsal => 1,
    };
    let scoped = |name: &[u8]| {
        [
            b"com.lyndir.masterpassword",
            &(name.len() as u32).to_be_bytes()[..],
            name,
        ]
        .concat()
    };
    let mut key = [0; 64];
    let parameters = scrypt::Params::new(cost, 8, 2).map_err(|error| error.to_string())?;
    scrypt::scrypt(password, &scoped(user), &parameters, &mut key)
        .map_err(|error| error.to_string())?;
    let seed = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, &key),
        &[scoped(site), counter.to_be_bytes().into()].concat(),
    );
    let (seed, shapes) = (seed.as_ref(), shapes.split(' ').collect::<Vec<_>>());
    let shape = shapes[usize::from(seed[0]) % shapes.len()]
        .bytes()
        .map(alphabet);
    m.string(
        shape
            .zip(&seed[1..])
            .map(|(letters, &byte)| letters[usize::from(byte) % letters.len()])
            .collect::<Vec<_>>(),
    )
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
