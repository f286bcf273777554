//! Certificates with the fields that Sprig gives them.
//!
//! They are put together here, and not by rcgen, so that the issuer is the bytes of the authority's subject, whatever
//! that holds.

use std::net::IpAddr;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use ring::digest;
use yasna::models::TaggedDerValue;
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_UTCTIME, TAG_UTF8STRING};
use yasna::{Tag, construct_der};

use super::encodings::from_base64;
use super::function::{Argument, CERTIFICATE, Function, drawing, function};
use super::keys::{self, PrivateKey, explicit, members, octets, oid, sequence, to_pem, unsigned};
use super::random::{Entropy, pay_for_length};
use crate::gotemplate::budget::Slow;
use crate::gotemplate::context::{Context, STAND_IN};
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::value::{Field, Record, Role, Value};

/// The last numbers of the extensions' identifiers, under 2.5.29.
const SUBJECT_KEY_ID: u64 = 14;
const KEY_USAGE: u64 = 15;
const ALTERNATIVE_NAMES: u64 = 17;
const BASIC_CONSTRAINTS: u64 = 19;
const AUTHORITY_KEY_ID: u64 = 35;
const EXTENDED_KEY_USAGE: u64 = 37;

pub const FUNCTIONS: &[Function] = &[
    drawing("genCA", "si", |cx, a| issue(cx, a, None, None)),
    drawing("genCAWithKey", "sis", |cx, a| issue(cx, &a[..2], None, Some(&a[2]))),
    drawing("genSelfSignedCert", "slli", |cx, a| issue(cx, a, None, None)),
    drawing("genSelfSignedCertWithKey", "sllis", |cx, a| issue(cx, &a[..4], None, Some(&a[4]))),
    drawing("genSignedCert", "sllic", |cx, a| issue(cx, &a[..4], Some(&a[4]), None)),
    drawing("genSignedCertWithKey", "sllics", |cx, a| issue(cx, &a[..4], Some(&a[4]), Some(&a[5]))),
    function("buildCustomCert", "ss", |cx, a| {
        cx.budget.work(a[0].bytes().len() + a[1].bytes().len())?;
        let (certificate, key) = (from_base64(a[0].bytes())?, from_base64(a[1].bytes())?);
        // A rehearsal must get past this, or the keys after it would go uncounted.
        if certificate != STAND_IN.as_bytes() {
            Issuer::of(&certificate)?;
            PrivateKey::parse(&key)?;
        }
        pair(cx, &certificate, &key)
    }),
];

fn pair(context: &mut Context, certificate: &[u8], key: &[u8]) -> Result<Value> {
    let mut field = |name, text| Ok(Field { name, role: Role::Always(name), value: context.text(text)? });
    let fields = [field("Cert", certificate), field("Key", key)].into_iter().collect::<Result<_>>()?;
    Ok(Value::Record(Record { type_name: CERTIFICATE, fields }.into()))
}

/// `subject` is a name and days for an authority, and for any other a name, addresses, DNS names and days.
fn issue(context: &mut Context, subject: &[Value], authority: Option<&Value>, key: Option<&Value>) -> Result<Value> {
    let names = subject.iter().flat_map(|it| it.items().iter().chain([it]));
    pay_for_length(context, names.map(|name| 4 + name.bytes().len()).sum())?;
    let slow = if key.is_some() { Slow::Signature } else { Slow::Rsa2048 };
    let [certificate, key] = context.draw(subject, false, Some(slow), || make(subject, authority, key))?;
    pair(context, certificate.as_bytes(), key.as_bytes())
}

fn make(subject: &[Value], authority: Option<&Value>, key: Option<&Value>) -> Result<[String; 2]> {
    let (is_authority, mut entropy) = (subject.len() == 2, Entropy::new()?);
    let alternative_names = if is_authority { Vec::new() } else { alternative_names(&subject[1], &subject[2])? };
    let validity = validity(subject[subject.len() - 1].whole())?;

    let key = match key {
        Some(given) => PrivateKey::parse(given.bytes())?,
        None => PrivateKey::parse(keys::rsa(2048, &mut entropy)?.as_bytes())?,
    };
    let (name, own) = (distinguished_name(subject[0].bytes()), key.signer()?);
    let (issuer, signer) = match authority {
        Some(Value::Record(pair)) => {
            let part = |name: &[u8]| pair.get(name).map_or(&[][..], Argument::bytes);
            (Issuer::of(part(b"Cert"))?, PrivateKey::parse(part(b"Key"))?.signer()?)
        }
        _ => (Issuer { name: name.clone(), key_id: None }, key.signer()?),
    };
    let extensions =
        extensions(is_authority.then_some(&own), issuer.key_id.filter(|_| issuer.name != name), &alternative_names);
    let (version, serial) = (explicit(0, &unsigned(&[2])), unsigned(&entropy.array::<16>()));
    let (algorithm, public_key) = (algorithm(&signer), own.subject_public_key_info());
    let signed = sequence(&[&version, &serial, &algorithm, &issuer.name, &validity, &name, &public_key, &extensions]);
    let signature = signer.sign(&signed).map_err(|_| Fault::new("the certificate cannot be signed"))?;
    let signature = construct_der(|writer| writer.write_bitvec_bytes(&signature, 8 * signature.len()));
    Ok([to_pem("CERTIFICATE", sequence(&[&signed, &algorithm, &signature])), key.to_pem()])
}

fn primitive(tag: Tag, bytes: &[u8]) -> Vec<u8> {
    construct_der(|writer| writer.write_tagged_der(&TaggedDerValue::from_tag_and_bytes(tag, bytes.into())))
}

fn distinguished_name(common_name: &[u8]) -> Vec<u8> {
    if common_name.is_empty() {
        return sequence(&[]);
    }
    let attribute = sequence(&[&oid(&[2, 5, 4, 3]), &primitive(TAG_UTF8STRING, common_name)]);
    sequence(&[&construct_der(|writer| writer.write_set_of(|set| set.next().write_der(&attribute)))])
}

/// From the real present, since the render's own may be long past.
fn validity(days: i64) -> Result<Vec<u8>> {
    let start = Timestamp::now();
    let end = start.checked_add(SignedDuration::from_secs(days.saturating_mul(86_400))).ok();
    let end = end.filter(|end| end.as_second() > 0).ok_or_else(|| Fault::new("the number of days is out of range"))?;
    let write = |moment: Timestamp| match moment.strftime("%Y%m%d%H%M%SZ").to_string() {
        text if text.as_str() < "2050" => primitive(TAG_UTCTIME, &text.as_bytes()[2..]),
        text => primitive(TAG_GENERALIZEDTIME, text.as_bytes()),
    };
    Ok(sequence(&[&write(start), &write(end)]))
}

fn alternative_names(addresses: &Value, names: &Value) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    for name in names.items() {
        if !matches!(name, Value::Str(text) if text.is_ascii()) {
            return Err(Fault::new("an alternate DNS name is not a string of ASCII"));
        }
        all.extend(primitive(Tag::context(2), name.bytes()));
    }
    for address in addresses.items() {
        all.extend(match address.lossy().parse().map(|address: IpAddr| address.to_canonical()) {
            Ok(IpAddr::V4(address)) => primitive(Tag::context(7), &address.octets()),
            Ok(IpAddr::V6(address)) => primitive(Tag::context(7), &address.octets()),
            Err(_) => return Err(Fault::new("error parsing ip")),
        });
    }
    Ok(all)
}

/// `authority` is the certificate's own key, if it may sign others.
fn extensions(authority: Option<&KeyPair>, issuer_key_id: Option<Vec<u8>>, alternative_names: &[u8]) -> Vec<u8> {
    let yes = construct_der(|writer| writer.write_bool(true));
    let extension = |id, critical: &[u8], value: Vec<u8>| sequence(&[&oid(&[2, 5, 29, id]), critical, &octets(&value)]);
    // Signatures and key encipherment, and for an authority certificates too.
    let (usage, bits) = if authority.is_some() { (0b1010_0100, 6) } else { (0b1010_0000, 3) };
    let [server, client] = [1, 2].map(|purpose| oid(&[1, 3, 6, 1, 5, 5, 7, 3, purpose]));
    let key_id =
        |key: &KeyPair| octets(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, key.public_key_raw()).as_ref());
    let all = [
        Some(extension(KEY_USAGE, &yes, construct_der(|writer| writer.write_bitvec_bytes(&[usage], bits)))),
        Some(extension(EXTENDED_KEY_USAGE, &[], sequence(&[&server, &client]))),
        Some(extension(BASIC_CONSTRAINTS, &yes, sequence(&[authority.map_or(&[], |_| &yes)]))),
        authority.map(|key| extension(SUBJECT_KEY_ID, &[], key_id(key))),
        issuer_key_id.map(|id| extension(AUTHORITY_KEY_ID, &[], sequence(&[&primitive(Tag::context(0), &id)]))),
        (!alternative_names.is_empty()).then(|| extension(ALTERNATIVE_NAMES, &[], sequence(&[alternative_names]))),
    ];
    explicit(3, &sequence(&[&Vec::from_iter(all.into_iter().flatten().flatten())]))
}

fn algorithm(signer: &KeyPair) -> Vec<u8> {
    match signer.algorithm() {
        it if it == &rcgen::PKCS_ECDSA_P256_SHA256 => sequence(&[&oid(&[1, 2, 840, 10045, 4, 3, 2])]),
        it if it == &rcgen::PKCS_ECDSA_P384_SHA384 => sequence(&[&oid(&[1, 2, 840, 10045, 4, 3, 3])]),
        it if it == &rcgen::PKCS_ED25519 => sequence(&[&oid(&[1, 3, 101, 112])]),
        _ => sequence(&[&oid(&[1, 2, 840, 113_549, 1, 1, 11]), &construct_der(|writer| writer.write_null())]),
    }
}

/// What a certificate says of the one that signed it.
struct Issuer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
}

impl Issuer {
    fn of(certificate: &[u8]) -> Result<Issuer> {
        let read = || {
            let fields = members(members(pem::parse(certificate).ok()?.contents())?.first()?)?;
            let has_version = *fields.first()? == explicit(0, &unsigned(&[2]));
            Some(Issuer { name: fields.get(4 + usize::from(has_version))?.clone(), key_id: key_id(fields.last()?) })
        };
        read().ok_or_else(|| Fault::new("unable to decode certificate"))
    }
}

fn key_id(extensions: &[u8]) -> Option<Vec<u8>> {
    let list = yasna::parse_der(extensions, |reader| reader.read_tagged(Tag::context(3), |it| it.read_der())).ok()?;
    let mut extensions = members(&list)?.into_iter().filter_map(|extension| members(&extension));
    let found = extensions.find(|parts| parts.first() == Some(&oid(&[2, 5, 29, SUBJECT_KEY_ID])))?;
    let open = |der: &[u8]| yasna::parse_der(der, |reader| reader.read_bytes()).ok();
    open(&open(found.last()?)?)
}
