//! `genCA` and its kin. Many charts call these and then use a certificate that the user gave, so a
//! key is only made when its certificate is looked into.

use std::time::Duration;

use jiff::Timestamp;
use rand::RngExt;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyUsagePurpose, SanType, SerialNumber,
};

use super::COSTLY_STEPS;
use super::keys::{self, Key, Seed};
use crate::template::functions::encoding::decode_base64;
use crate::template::functions::prelude::*;
use crate::template::heap::Effort;
use crate::template::value::{Field, Record};

const TYPE_NAME: &str = "sprig.certificate";
const CERTIFICATE: Parameter = Parameter::Named(TYPE_NAME);
const NAMES: Parameter = Parameter::List;

pub(in crate::template::functions) static FUNCTIONS: &[Function] = &[
    function("genPrivateKey", &[Str], private_key),
    function("genCA", &[Str, Int], authority),
    function("genCAWithKey", &[Str, Int, Str], authority),
    function("genSelfSignedCert", &[Str, NAMES, NAMES, Int], |m, a| {
        leaf(m, a, None, None)
    }),
    function(
        "genSelfSignedCertWithKey",
        &[Str, NAMES, NAMES, Int, Str],
        |m, a| leaf(m, a, None, Some(a[4])),
    ),
    function(
        "genSignedCert",
        &[Str, NAMES, NAMES, Int, CERTIFICATE],
        |m, a| leaf(m, a, Some(a[4]), None),
    ),
    function(
        "genSignedCertWithKey",
        &[Str, NAMES, NAMES, Int, CERTIFICATE, Str],
        |m, a| leaf(m, a, Some(a[4]), Some(a[5])),
    ),
    function("buildCustomCert", &[Str, Str], custom),
];

fn private_key<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let seed = m.random().random();
    let afford = |steps| m.heap.spend(steps);
    m.string(match &*a[0].text() {
        "" | "rsa" => costly_key(m.heap, 8 * COSTLY_STEPS, || keys::rsa(seed, 4096))?,
        "dsa" => costly_key(m.heap, 8 * COSTLY_STEPS, || keys::dsa(seed))?,
        "ecdsa" => afford(COSTLY_STEPS / 50).and_then(|()| keys::ecdsa(seed))?,
        "ed25519" => afford(100).map(|()| keys::ed25519(seed))?,
        other => format!("Unknown type {other}"),
    })
}

fn costly_key(heap: &Heap, steps: usize, make: impl FnOnce() -> String) -> Result<String> {
    Ok(match heap.spend_costly(steps)? {
        Effort::Full => make(),
        Effort::Rehearsal => keys::ed25519(Seed::default()),
    })
}

fn fields<'a>(heap: &'a Heap, certificate: &[u8], key: &[u8]) -> Vec<Field<'a>> {
    vec![
        Field::new("Cert", Value::copied(heap, certificate)),
        Field::new("Key", Value::copied(heap, key)),
    ]
}

fn custom<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    m.heap.spend(COSTLY_STEPS / 50)?;
    let certificate =
        decode_base64(a[0].bytes()).map_err(|_| "unable to decode base64 certificate")?;
    let key = decode_base64(a[1].bytes()).map_err(|_| "unable to decode base64 private key")?;
    issuer(&certificate, &key)?;
    Ok(Record::new(m.heap, TYPE_NAME, &fields(m.heap, &certificate, &key)).into_value())
}

fn issuer(certificate: &[u8], key: &[u8]) -> Result<Issuer<'static, Key>> {
    let block = pem::parse(certificate).map_err(|_| "unable to decode certificate")?;
    let issuer = Issuer::from_ca_cert_der(&block.contents().into(), parse_key(key)?);
    issuer.map_err(|error| format!("error parsing certificate: {error}").into())
}

fn parse_key(text: &[u8]) -> Result<Key> {
    Key::parse(text)
        .map_err(|fault| format!("error parsing private key: {}", fault.0.message).into())
}

fn authority<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let request = Request {
        key: a.get(2).copied(),
        is_authority: true,
        ..Request::new(m, a[0], a[1])
    };
    request.defer(m.heap)
}

fn leaf<'a>(
    m: &mut Machine<'a>,
    a: &[Value<'a>],
    signer: Option<Value<'a>>,
    key: Option<Value<'a>>,
) -> Result<Value<'a>> {
    Request {
        addresses: a[1],
        hosts: a[2],
        signer,
        key,
        ..Request::new(m, a[0], a[3])
    }
    .defer(m.heap)
}

/// All that a certificate follows from.
#[derive(Clone, Copy)]
struct Request<'a> {
    name: Value<'a>,
    addresses: Value<'a>,
    hosts: Value<'a>,
    days: i64,
    is_authority: bool,
    signer: Option<Value<'a>>,
    key: Option<Value<'a>>,
    now: Timestamp,
    serial: u128,
    seed: Seed,
}

impl<'a> Request<'a> {
    fn new(m: &mut Machine<'a>, name: Value<'a>, days: Value<'a>) -> Self {
        Self {
            name,
            addresses: Value::Nil,
            hosts: Value::Nil,
            days: days.integer(),
            is_authority: false,
            signer: None,
            key: None,
            now: m.now().instant,
            serial: m.random().random(),
            seed: m.random().random(),
        }
    }

    /// Checks what could be wrong now, and leaves the rest for later.
    fn defer(self, heap: &'a Heap) -> Result<Value<'a>> {
        heap.spend(COSTLY_STEPS / 50)?;
        self.parameters(heap)?;
        self.key.map(|key| parse_key(key.bytes())).transpose()?;
        Ok(Record::lazy(heap, TYPE_NAME, move || self.issue(heap)).into_value())
    }

    fn issue(self, heap: &'a Heap) -> Result<Vec<Field<'a>>> {
        let key = match self.key {
            Some(key) => heap
                .spend(COSTLY_STEPS)
                .and_then(|()| parse_key(key.bytes()))?,
            None => {
                let made = costly_key(heap, COSTLY_STEPS, || keys::rsa(self.seed, 2048))?;
                parse_key(made.as_bytes())?
            }
        };
        let parameters = self.parameters(heap)?;
        let certificate = match self.signer {
            Some(Value::Record(signer)) => {
                let fields = signer.fields()?;
                parameters.signed_by(
                    &key,
                    &issuer(fields[0].value.bytes(), fields[1].value.bytes())?,
                )
            }
            _ => parameters.self_signed(&key),
        };
        let certificate =
            certificate.map_err(|error| format!("error creating certificate: {error}"))?;
        Ok(fields(
            heap,
            keys::to_pem("CERTIFICATE", certificate.der()).as_bytes(),
            key.pem.as_bytes(),
        ))
    }

    fn parameters(self, heap: &'a Heap) -> Result<CertificateParams> {
        let mut parameters = CertificateParams::default();
        parameters.serial_number = Some(SerialNumber::from_slice(&self.serial.to_be_bytes()));
        parameters.distinguished_name = DistinguishedName::new();
        if self.name.is_true() {
            parameters
                .distinguished_name
                .push(DnType::CommonName, self.name.text());
        }
        // The lifetime is one of Go's durations, which wrap around after 292 years.
        let lifetime = self.days.wrapping_mul(86_400_000_000_000) / 1_000_000_000;
        let moment = |after: i64| {
            const YEAR_9999: i64 = 253_370_764_800;
            rcgen::date_time_ymd(1970, 1, 1)
                + Duration::from_secs((self.now.as_second() + after).clamp(0, YEAR_9999) as u64)
        };
        (parameters.not_before, parameters.not_after) = (moment(0), moment(lifetime));
        parameters.key_usages = vec![
            KeyUsagePurpose::DigitalSignature,
            KeyUsagePurpose::KeyEncipherment,
        ];
        parameters
            .key_usages
            .extend(self.is_authority.then_some(KeyUsagePurpose::KeyCertSign));
        parameters.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        parameters.is_ca = if self.is_authority {
            IsCa::Ca(BasicConstraints::Unconstrained)
        } else {
            IsCa::ExplicitNoCa
        };
        parameters.use_authority_key_identifier_extension = self.signer.is_some();
        for host in texts(heap, self.hosts, "error processing alternate dns name")? {
            let name = host
                .clone()
                .try_into()
                .map_err(|_| format!("dns name {host:?} is not ASCII"))?;
            parameters.subject_alt_names.push(SanType::DnsName(name));
        }
        for address in texts(heap, self.addresses, "error parsing ip")? {
            let address: std::net::IpAddr = address
                .parse()
                .map_err(|_| format!("error parsing ip: {address}"))?;
            parameters
                .subject_alt_names
                .push(SanType::IpAddress(address.to_canonical()));
        }
        Ok(parameters)
    }
}

fn texts<'a>(heap: &'a Heap, list: Value<'a>, complaint: &str) -> Result<Vec<String>> {
    let Value::List(list) = list else {
        return Ok(Vec::new());
    };
    let text = |item| match item {
        Value::Str(text) => heap.spend(20 + text.len()).map(|()| item.text().into()),
        _ => fail!(
            "{complaint}: {} is not a string",
            format::display(heap, item)?
        ),
    };
    list.iter().map(text).collect()
}
