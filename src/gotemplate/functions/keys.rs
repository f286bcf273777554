//! Private keys, in the PEM forms that Go writes.

use crypto_bigint::{BoxedUint, ConcatenatingMul, Resize};
use crypto_primes::hazmat::{SetBits, SmallFactorsSieveFactory};
use crypto_primes::{Flavor, is_prime, sieve_and_find};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::KeyPair;
use yasna::Tag;
use yasna::models::ObjectIdentifier;

use super::function::{Argument, Function, drawing};
use super::random::{Entropy, draw_text};
use crate::gotemplate::budget::Slow;
use crate::gotemplate::fault::{Fault, Result};

const RSA_EXPONENT: u32 = 65_537;
const RSA_ENCRYPTION: &[u64] = &[1, 2, 840, 113_549, 1, 1, 1];
const EC_PUBLIC_KEY: &[u64] = &[1, 2, 840, 10045, 2, 1];
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const ED25519: &[u64] = &[1, 3, 101, 112];

pub const FUNCTIONS: &[Function] = &[drawing("genPrivateKey", "s", |cx, a| match a[0].bytes() {
    b"" | b"rsa" => draw_text(cx, a, Some(Slow::Rsa4096), |entropy| rsa(4096, entropy)),
    b"dsa" => draw_text(cx, a, Some(Slow::Dsa), |entropy| Ok(dsa(entropy))),
    b"ecdsa" => draw_text(cx, a, None, |_| ecdsa().ok_or_else(failed)),
    b"ed25519" => draw_text(cx, a, None, |entropy| {
        let seed = yasna::construct_der(|writer| writer.write_bytes(&entropy.array::<32>()));
        Ok(to_pem("PRIVATE KEY", pkcs8(ED25519, &[], &seed)))
    }),
    _ => cx.text(format!("Unknown type {}", a[0].lossy())),
})];

fn failed() -> Fault {
    Fault::new("failed to generate a private key")
}

pub fn to_pem(label: &str, der: Vec<u8>) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

pub fn oid(numbers: &[u64]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_oid(&ObjectIdentifier::from_slice(numbers)))
}

/// A sequence of members that are DER already.
pub fn sequence(members: &[&[u8]]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(|list| members.iter().for_each(|it| list.next().write_der(it))))
}

/// The DER of each member of a sequence.
pub fn members(der: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|member| member.read_der())).ok()
}

pub fn octets(bytes: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_bytes(bytes))
}

pub fn explicit(number: u64, der: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_tagged(Tag::context(number), |inner| inner.write_der(der)))
}

/// An integer from its big-endian bytes.
pub fn unsigned(bytes: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_bigint_bytes(bytes, true))
}

fn pkcs8(algorithm: &[u64], parameters: &[u8], key: &[u8]) -> Vec<u8> {
    sequence(&[&unsigned(&[0]), &sequence(&[&oid(algorithm), parameters]), &octets(key)])
}

fn integers(numbers: &[&BoxedUint]) -> Vec<u8> {
    sequence(&[&Vec::from_iter(numbers.iter().flat_map(|number| unsigned(&number.to_be_bytes())))])
}

pub fn rsa(bits: u32, entropy: &mut Entropy) -> Result<String> {
    Ok(to_pem("RSA PRIVATE KEY", pkcs1(bits, entropy).ok_or_else(failed)?))
}

/// The `rsa` crate does the same with the same primes, but turns on features of `sha2` for the whole program.
fn pkcs1(bits: u32, entropy: &mut Entropy) -> Option<Vec<u8>> {
    let (one, e) = (BoxedUint::one(), BoxedUint::from(RSA_EXPONENT));
    let inverse = |number: &BoxedUint, modulus: &BoxedUint| {
        number.resize(modulus.bits_precision()).invert_mod(&modulus.to_nz().into_option()?).into_option()
    };
    // With the two top bits of each set, their product has all its bits.
    let mut prime = || {
        let sieve = SmallFactorsSieveFactory::<BoxedUint>::new(Flavor::Any, bits / 2, SetBits::TwoMsb).ok()?;
        sieve_and_find(entropy, sieve, |_, it| is_prime(Flavor::Any, it) && inverse(&e, &(it - &one)).is_some()).ok()?
    };
    let (p, q) = (prime()?, prime()?);
    let (below_p, below_q) = (&p - &one, &q - &one);
    let (n, d) = (p.concatenating_mul(&q), inverse(&e, &below_p.concatenating_mul(&below_q))?);
    let (d_mod_p, d_mod_q) = (inverse(&e, &below_p)?, inverse(&e, &below_q)?);
    Some(integers(&[&BoxedUint::zero(), &n, &e, &d, &p, &q, &d_mod_p, &d_mod_q, &inverse(&q, &p)?]))
}

fn dsa(entropy: &mut Entropy) -> String {
    let Ok(group) = dsa::Components::try_generate_from_rng_with_key_size(entropy, dsa::KeySize::DSA_2048_256);
    let Ok(key) = dsa::SigningKey::try_generate_from_rng_with_components(entropy, group.clone());
    let der = integers(&[&BoxedUint::zero(), group.p(), group.q(), group.g(), key.verifying_key().y(), key.x()]);
    to_pem("DSA PRIVATE KEY", der)
}

/// SEC 1, which names the curve beside the key.
fn ecdsa() -> Option<String> {
    let wrapped = members(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).ok()?.serialized_der())?;
    let key = members(&yasna::parse_der(wrapped.get(2)?, |reader| reader.read_bytes()).ok()?)?;
    let [version, secret, .., public] = &key[..] else { return None };
    Some(to_pem("EC PRIVATE KEY", sequence(&[version, secret, &explicit(0, &oid(P256)), public])))
}

/// The first private key of a PEM text.
pub struct PrivateKey(Pem);

impl PrivateKey {
    pub fn parse(text: &[u8]) -> Result<PrivateKey> {
        let block =
            pem::parse(text).ok().filter(|it| it.tag().ends_with("PRIVATE KEY") && members(it.contents()).is_some());
        block.map(PrivateKey).ok_or_else(|| Fault::new("no private key in the PEM text"))
    }

    /// RSA of 2,048 bits or more, ECDSA on P-256 or P-384, or Ed25519.
    pub fn signer(&self) -> Result<KeyPair> {
        let der = self.0.contents();
        let wrapped = match self.0.tag() {
            "RSA PRIVATE KEY" => pkcs8(RSA_ENCRYPTION, &yasna::construct_der(|writer| writer.write_null()), der),
            "EC PRIVATE KEY" => {
                let tagged = members(der).and_then(|members| members.into_iter().nth(2)).unwrap_or_default();
                let curve = yasna::parse_der(&tagged, |reader| reader.read_tagged(Tag::context(0), |it| it.read_der()));
                pkcs8(EC_PUBLIC_KEY, &curve.unwrap_or_default(), der)
            }
            _ => der.into(),
        };
        KeyPair::try_from(wrapped).map_err(|_| Fault::new("a certificate cannot be made with this kind of key"))
    }

    /// As Go writes it back, which takes an RSA key out of PKCS #8.
    pub fn to_pem(&self) -> String {
        let unwrapped = || {
            let [_, algorithm, key, ..] = &members(self.0.contents())?[..] else { return None };
            (*members(algorithm)?.first()? == oid(RSA_ENCRYPTION)).then_some(())?;
            Some(to_pem("RSA PRIVATE KEY", yasna::parse_der(key, |reader| reader.read_bytes()).ok()?))
        };
        unwrapped().unwrap_or_else(|| to_pem(self.0.tag(), self.0.contents().into()))
    }
}
