//! Random values hold still, and certificates are sound.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::CertifiedKey;
use serde_json::{Value as Json, json};

use super::support::{Memory, print_with};

fn print(template: &str, host: &mut Memory) -> String {
    print_with(template, &Json::Null, host).unwrap()
}

#[test]
fn every_function_that_is_not_deterministic_is_recalled() {
    let plain = ["randAlphaNum 20", "randAlpha 20", "randNumeric 30", "randAscii 20", "randBytes 20", "uuidv4"];
    let more =
        ["randInt 0 9000000000000000000", "shuffle (seq 30)", "genPrivateKey `ecdsa`", "genPrivateKey `ed25519`"];
    let salted = ["bcrypt `a`", "htpasswd `a` `b`", "encryptAES `a` `b`"];
    for call in plain.iter().chain(&more).chain(&salted) {
        let (template, mut host) = (format!("{{{{ {call} }}}}"), Memory::default());
        let first = print(&template, &mut host);
        assert_eq!(print(&template, &mut host), first, "{call}");
        assert_ne!(print(&template, &mut Memory::default()), first, "{call}");
        assert_eq!(Vec::from_iter(host.made.iter().map(|draw| draw.is_salt)), [salted.contains(call)], "{call}");
        assert_eq!(host.kept[&host.made[0].key], first);
    }
}

/// Keys are stored in clusters, so another would change every password.
#[test]
fn the_key_of_a_draw_never_changes() {
    let mut host = Memory::default();
    print("{{ range 2 }}{{ randAlpha 8 }}{{ end }}", &mut host);
    assert_eq!(Vec::from_iter(host.made.iter().map(|draw| &draw.key)), ["46f3dc779691f1df", "634996d19567968b"]);
}

#[test]
fn a_draw_survives_a_move_and_new_neighbours_but_not_other_arguments() {
    let (mut host, draw) = (Memory::default(), "{{ randAlpha (int .Values.n) }}");
    let mut last_word = |template: &str, n: u32| {
        print_with(template, &json!({"n": n}), &mut host).unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    let first = last_word(draw, 20);
    assert_eq!(last_word("\n{{ randAlpha 20 }}\n {{ if true }}{{ randAlpha (int .Values.n) -}} {{ end }}", 20), first);
    assert_ne!(last_word(&format!("{draw} {draw}"), 20), first);
    assert_ne!(last_word(&format!("{{{{ block `other` . }}}}{draw}{{{{ end }}}}"), 20), first);
    assert_eq!(last_word(draw, 21).len(), 21);
}

#[test]
fn a_recalled_certificate_is_not_read_and_half_of_one_is_made_anew() {
    let template = "{{ $ca := genCAWithKey `ca` 1 (genPrivateKey `ecdsa`) }}{{ $ca.Cert }}|{{ $ca.Key }}";
    let mut host = Memory::default();
    print(template, &mut host);
    let [_, certificate, key] = &host.made.clone()[..] else { panic!("{:?}", host.made) };
    host.kept.extend([(certificate.key.clone(), "a".into()), (key.key.clone(), "b".into())]);
    assert_eq!(print(template, &mut host), "a|b");
    host.kept.remove(&key.key);
    assert!(print(template, &mut host).starts_with("-----BEGIN CERTIFICATE-----"));
    assert_eq!(host.made[3..], [certificate.clone(), key.clone()]);
}

#[test]
fn too_many_keys_fail_before_any_is_made() {
    let calls =
        ["genCA `ca` 1", "genPrivateKey `rsa`", "genPrivateKey `dsa`", "bcrypt `a`", "derivePassword 1 `pin` `` `` ``"];
    for call in calls {
        let (template, mut host) =
            (format!("{{{{ uuidv4 }}}}{{{{ range 200 }}}}{{{{ {call} }}}}{{{{ end }}}}"), Memory::default());
        let error = print_with(&template, &Json::Null, &mut host).unwrap_err();
        assert_eq!(error.message, "keys and password hashes are past the limit of 64 RSA keys' work");
        assert_eq!(host.made, []);
    }
}

#[test]
fn a_recalled_key_does_not_count_against_that_limit() {
    let template =
        "{{ $key := genPrivateKey `ed25519` }}{{ range .Values.n }}{{ $_ := genCAWithKey `ca` 1 $key }}{{ end }}";
    let mut host = Memory::default();
    let passes = [257, 2, 257].map(|n| print_with(template, &json!({"n": n}), &mut host).is_ok());
    assert_eq!((passes, host.made.len()), ([false, true, true], 1 + 2 * 257));
}

#[test]
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which no certificate needs")]
fn a_signed_certificate_is_trusted_for_its_names_and_fits_its_key() {
    let with_key = |kind| format!("genCAWithKey `ca` 2 (genPrivateKey `{kind}`)");
    let signed = "genSignedCert `web` (list `10.0.0.1` `::1`) (list `web.home.svc`) 36500 $ca";
    let signed_with_key = signed.replace("Cert ", "CertWithKey ") + " (genPrivateKey `ecdsa`)";
    for (authority, leaf) in [
        ("genCA `ca` 2".into(), &*signed_with_key),
        (with_key("ecdsa"), signed),
        (with_key("ed25519"), &signed_with_key),
    ] {
        let template = format!(
            "{{{{ $ca := {authority} }}}}{{{{ $it := {leaf} }}}}{{{{ $ca.Cert }}}}{{{{ $it.Cert }}}}{{{{ $it.Key }}}}"
        );
        let text = print(&template, &mut Memory::default());
        let certificates = Vec::from_iter(CertificateDer::pem_slice_iter(text.as_bytes()).map(Result::unwrap));
        let (mut roots, provider) = (RootCertStore::empty(), Arc::new(rustls::crypto::ring::default_provider()));
        roots.add(certificates[0].clone()).unwrap();
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
        let trusts = |name: &str| {
            verifier.verify_server_cert(&certificates[1], &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        assert_eq!(["web.home.svc", "10.0.0.1", "::1", "other"].map(trusts), [true, true, true, false], "{authority}");
        let key = PrivateKeyDer::from_pem_slice(text.as_bytes()).unwrap();
        CertifiedKey::from_der(certificates[1..].into(), key, &provider).unwrap();
    }
}
