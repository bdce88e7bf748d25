//! Private keys: making them, reading them, and signing with them.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use num_bigint::BigUint;
use rand::SeedableRng;
use rand::rngs::StdRng;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
#[expect(
    deprecated,
    reason = "ring has no other way to take its randomness from a seed"
)]
use ring::test::rand::{FixedByteRandom, FixedSliceRandom};
use yasna::models::ObjectIdentifier;
use yasna::{ASN1Result, Tag};

use super::primes::{first_prime, random_number, random_prime};
use crate::template::error::{Result, fail};

pub(super) type Seed = [u8; 32];

const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const ELLIPTIC: &[u64] = &[1, 2, 840, 10045, 2, 1];
const ED25519: &[u64] = &[1, 3, 101, 112];

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

/// A PEM block of a zero for its version and then `numbers`.
fn integers_to_pem(label: &str, numbers: &[&BigUint]) -> String {
    let der = yasna::construct_der(|writer| {
        writer.write_sequence(|writer| {
            writer.next().write_u8(0);
            numbers.iter().for_each(|number| {
                writer
                    .next()
                    .write_bigint_bytes(&number.to_bytes_be(), true)
            });
        });
    });
    to_pem(label, &der)
}

/// The RSA key that a seed stands for. The latest are remembered: a render that is repeated, for a
/// `lookup` or with other values, asks for the same ones.
pub(super) fn rsa(seed: Seed, bits: usize) -> String {
    const REMEMBERED: usize = 64;
    static MADE: Mutex<BTreeMap<(Seed, usize), String>> = Mutex::new(BTreeMap::new());
    let made = || MADE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(key) = made().get(&(seed, bits)) {
        return key.clone();
    }
    let random = &mut StdRng::from_seed(seed);
    let key = loop {
        let [p, q] = [(); 2].map(|()| random_prime(random, bits / 2));
        if let Some(key) = rsa_from_primes((&p).max(&q), (&p).min(&q)) {
            break key;
        }
    };
    let mut made = made();
    if made.len() >= REMEMBERED {
        made.pop_first();
    }
    made.insert((seed, bits), key.clone());
    key
}

fn rsa_from_primes(p: &BigUint, q: &BigUint) -> Option<String> {
    let public = BigUint::from(65_537u32);
    let private = public.modinv(&((p - 1u8) * (q - 1u8)))?;
    let (by_p, by_q) = (&private % (p - 1u8), &private % (q - 1u8));
    Some(integers_to_pem(
        "RSA PRIVATE KEY",
        &[
            &(p * q),
            &public,
            &private,
            p,
            q,
            &by_p,
            &by_q,
            &q.modinv(p)?,
        ],
    ))
}

pub(super) fn dsa(seed: Seed) -> String {
    let random = &mut StdRng::from_seed(seed);
    let order = random_prime(random, 256);
    let step = &order * 4u8;
    let start = random_number(random, 2048) / &step * &step + &order * 2u8 + 1u8;
    let modulus = first_prime(random, start, &step);
    let generator = BigUint::from(2u8).modpow(&(&modulus / &order), &modulus);
    let private = random_number(random, 512) % (&order - 1u8) + 1u8;
    let public = generator.modpow(&private, &modulus);
    integers_to_pem(
        "DSA PRIVATE KEY",
        &[&modulus, &order, &generator, &public, &private],
    )
}

#[expect(deprecated, reason = "see the import")]
pub(super) fn ecdsa(seed: Seed) -> Result<String> {
    let made = EcdsaKeyPair::generate_pkcs8(
        &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
        &FixedSliceRandom { bytes: &seed },
    );
    Ok(Key::parse(
        to_pem(
            "PRIVATE KEY",
            made.map_err(|_| "no key has this seed")?.as_ref(),
        )
        .as_bytes(),
    )?
    .pem)
}

pub(super) fn ed25519(seed: Seed) -> String {
    let der = yasna::construct_der(|writer| {
        writer.write_sequence(|writer| {
            writer.next().write_u8(0);
            writer.next().write_sequence(|writer| {
                writer
                    .next()
                    .write_oid(&ObjectIdentifier::from_slice(ED25519))
            });
            writer
                .next()
                .write_bytes(&yasna::construct_der(|writer| writer.write_bytes(&seed)));
        });
    });
    to_pem("PRIVATE KEY", &der)
}

/// A key that can sign certificates.
pub(super) struct Key {
    pair: Pair,
    /// In the form that Go writes for its type.
    pub pem: String,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, &'static rcgen::SignatureAlgorithm),
    Ed25519(Ed25519KeyPair),
}

impl Key {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let block = pem::parse(text).map_err(|_| "no PEM data in input")?;
        let der = block.contents();
        let key = match block.tag() {
            "RSA PRIVATE KEY" => Self::rsa(der),
            "EC PRIVATE KEY" => Self::elliptic(der),
            "PRIVATE KEY" => match unwrap_pkcs8(der) {
                Ok((algorithm, inner)) if algorithm == RSA => Self::rsa(&inner),
                Ok((algorithm, inner)) if algorithm == ELLIPTIC => Self::elliptic(&inner),
                _ => Ed25519KeyPair::from_pkcs8_maybe_unchecked(der)
                    .ok()
                    .map(|pair| Self {
                        pair: Pair::Ed25519(pair),
                        pem: to_pem("PRIVATE KEY", der),
                    }),
            },
            other => fail!("cannot sign with a PEM block of type {other}"),
        };
        key.ok_or_else(|| {
            "not an RSA key of 2048 to 4096 bits, nor a P-256, P-384 or Ed25519 key".into()
        })
    }

    fn rsa(der: &[u8]) -> Option<Self> {
        Some(Self {
            pair: Pair::Rsa(RsaKeyPair::from_der(der).ok()?),
            pem: to_pem("RSA PRIVATE KEY", der),
        })
    }

    #[expect(deprecated, reason = "see the import")]
    fn elliptic(der: &[u8]) -> Option<Self> {
        let (private, public) = yasna::parse_der(der, |reader| {
            reader.read_sequence(|reader| {
                reader.next().read_u8()?;
                let private = reader.next().read_bytes()?;
                reader.read_optional(|reader| {
                    reader.read_tagged(Tag::context(0), |reader| reader.read_oid())
                })?;
                Ok((
                    private,
                    reader
                        .next()
                        .read_tagged(Tag::context(1), |reader| reader.read_bitvec_bytes())?
                        .0,
                ))
            })
        })
        .ok()?;
        let (curve, signing, algorithm) = match private.len() {
            32 => (
                P256,
                &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
                &rcgen::PKCS_ECDSA_P256_SHA256,
            ),
            _ => (
                &[1, 3, 132, 0, 34][..],
                &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
                &rcgen::PKCS_ECDSA_P384_SHA384,
            ),
        };
        let pair = EcdsaKeyPair::from_private_key_and_public_key(
            signing,
            &private,
            &public,
            &FixedByteRandom { byte: 0 },
        );
        let der = yasna::construct_der(|writer| {
            writer.write_sequence(|writer| {
                writer.next().write_u8(1);
                writer.next().write_bytes(&private);
                writer.next().write_tagged(Tag::context(0), |writer| {
                    writer.write_oid(&ObjectIdentifier::from_slice(curve))
                });
                writer.next().write_tagged(Tag::context(1), |writer| {
                    writer.write_bitvec_bytes(&public, 8 * public.len())
                });
            });
        });
        Some(Self {
            pair: Pair::Ecdsa(pair.ok()?, algorithm),
            pem: to_pem("EC PRIVATE KEY", &der),
        })
    }
}

/// The algorithm of a PKCS #8 key, and the key in that algorithm's own form.
fn unwrap_pkcs8(der: &[u8]) -> ASN1Result<(Vec<u64>, Vec<u8>)> {
    yasna::parse_der(der, |reader| {
        reader.read_sequence(|reader| {
            reader.next().read_u8()?;
            let algorithm = reader.next().read_sequence(|reader| {
                let algorithm = reader.next().read_oid()?;
                reader.read_optional(|reader| reader.read_der())?;
                Ok(algorithm.components().clone())
            })?;
            let key = reader.next().read_bytes()?;
            while reader.read_optional(|reader| reader.read_der())?.is_some() {}
            Ok((algorithm, key))
        })
    })
}

impl rcgen::PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        match &self.pair {
            Pair::Rsa(pair) => pair.public_key().as_ref(),
            Pair::Ecdsa(pair, _) => pair.public_key().as_ref(),
            Pair::Ed25519(pair) => pair.public_key().as_ref(),
        }
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        match self.pair {
            Pair::Rsa(_) => &rcgen::PKCS_RSA_SHA256,
            Pair::Ecdsa(_, algorithm) => algorithm,
            Pair::Ed25519(_) => &rcgen::PKCS_ED25519,
        }
    }
}

impl rcgen::SigningKey for Key {
    /// Needs no randomness: ring hashes the private key and the message into each ECDSA nonce.
    #[expect(deprecated, reason = "see the import")]
    fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, rcgen::Error> {
        let random = &FixedByteRandom { byte: 0 };
        let signed = match &self.pair {
            Pair::Rsa(pair) => {
                let mut signed = vec![0; pair.public().modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, random, message, &mut signed)
                    .map(|()| signed)
            }
            Pair::Ecdsa(pair, _) => pair
                .sign(random, message)
                .map(|signed| signed.as_ref().into()),
            Pair::Ed25519(pair) => Ok(pair.sign(message).as_ref().into()),
        };
        signed.map_err(|_| rcgen::Error::RingUnspecified)
    }
}
