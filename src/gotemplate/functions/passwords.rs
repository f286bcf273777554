//! Hashing, deriving and encrypting passwords.

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;

use super::encodings::from_base64;
use super::function::{Argument, Function, drawing, function};
use super::random::{Entropy, pay_for_length};
use crate::gotemplate::budget::Slow;
use crate::gotemplate::context::{Context, STAND_IN};
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::value::Value;

const BCRYPT_COST: u32 = 10;
const BCRYPT_MAX_BYTES: usize = 72;

pub const FUNCTIONS: &[Function] = &[
    drawing("bcrypt", "s", |cx, a| salted_hash(cx, a, "", a[0].bytes())),
    drawing("htpasswd", "ss", |cx, a| match a[0].lossy() {
        user if user.contains(':') => cx.text(format!("invalid username: {user}")),
        user => salted_hash(cx, a, &format!("{user}:"), a[1].bytes()),
    }),
    drawing("encryptAES", "ss", |cx, a| {
        if !a[1].is_true() {
            return Ok(Value::text(""));
        }
        pay_for_length(cx, a[1].bytes().len())?;
        let [text] = cx.draw(a, true, None, || {
            let vector: [u8; 16] = Entropy::new()?.array();
            let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(&a[0]).into(), &vector.into());
            Ok([STANDARD.encode([&vector[..], &cipher.encrypt_padded_vec::<Pkcs7>(a[1].bytes())].concat())])
        })?;
        cx.text(text)
    }),
    function("decryptAES", "ss", |cx, a| {
        if !a[1].is_true() {
            return Ok(Value::text(""));
        }
        cx.budget.work(100 + a[1].bytes().len() / 4)?;
        let plain = from_base64(a[1].bytes())?.split_first_chunk::<16>().and_then(|(vector, blocks)| {
            let cipher = cbc::Decryptor::<Aes256>::new(&aes_key(&a[0]).into(), &(*vector).into());
            cipher.decrypt_padded_vec::<Pkcs7>(blocks).ok()
        });
        cx.text(plain.ok_or_else(|| Fault::new("the text cannot be decrypted with this password"))?)
    }),
    function("derivePassword", "issss", derive),
];

fn salted_hash(context: &mut Context, arguments: &[Value], prefix: &str, password: &[u8]) -> Result<Value> {
    if password.len() > BCRYPT_MAX_BYTES {
        return context
            .text(format!("{prefix}failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes"));
    }
    pay_for_length(context, prefix.len())?;
    let [text] = context.draw(arguments, true, Some(Slow::Bcrypt), || {
        let hash = bcrypt::hash_with_salt(password, BCRYPT_COST, Entropy::new()?.array());
        Ok([prefix.to_owned()
            + &hash.map_err(|_| Fault::new("bcrypt failed"))?.format_for_version(bcrypt::Version::TwoA)])
    })?;
    context.text(text)
}

/// The password itself, cut or filled with zeros.
fn aes_key(password: &Value) -> [u8; 32] {
    std::array::from_fn(|index| password.bytes().get(index).copied().unwrap_or(0))
}

/// The shapes of the Master Password algorithm. Each letter stands for a set of characters.
fn shapes(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn characters(letter: u8) -> &'static [u8] {
    match letter {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => b"aeiou",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// The arguments are a counter, the kind of password, the master password, a user and a site.
fn derive(context: &mut Context, arguments: &[Value]) -> Result<Value> {
    let Some(shapes) = shapes(arguments[1].bytes()) else {
        return context.text(format!("cannot find password template {}", arguments[1].lossy()));
    };
    if !context.affords(Slow::Scrypt)? {
        return Ok(Value::text(STAND_IN));
    }
    let scoped = |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let (mut key, failed) = ([0; 64], || Fault::new("scrypt failed"));
    let cost = scrypt::Params::new(15, 8, 2).map_err(|_| failed())?;
    scrypt::scrypt(arguments[2].bytes(), &scoped(arguments[3].bytes()), &cost, &mut key).map_err(|_| failed())?;
    let site = [scoped(arguments[4].bytes()), (arguments[0].whole() as u32).to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);
    let (seed, shapes) = (seed.as_ref(), Vec::from_iter(shapes.split(' ')));
    let sets = shapes[usize::from(seed[0]) % shapes.len()].bytes().map(characters);
    context.text(Vec::from_iter(sets.zip(&seed[1..]).map(|(set, byte)| set[usize::from(*byte) % set.len()])))
}
