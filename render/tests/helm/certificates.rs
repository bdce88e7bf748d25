//! Certificates are checked as a TLS client would check them.

use serde_json::Value;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::{chart_with_notes, render};

fn notes(template: &str) -> String {
    render(&chart_with_notes(template), &Value::Null)
        .unwrap()
        .notes
}

#[test]
fn a_signed_certificate_verifies_against_its_authority() {
    for authority in [
        r#"genCA "ca" 9"#,
        r#"genPrivateKey "ecdsa" | genCAWithKey "ca" 9"#,
        r#"genPrivateKey "ed25519" | genCAWithKey "ca" 9"#,
    ] {
        let leaf = r#"genSignedCertWithKey "web" (list "10.0.0.1") (list "*.shop.test") 2 $ca (genPrivateKey "ecdsa")"#;
        let template =
            format!("{{{{ $ca := {authority} }}}}{{{{ $ca.Cert }}}}{{{{ ({leaf}).Cert }}}}");
        let text = notes(&template);
        assert_eq!(text, notes(&template));

        let (rest, authority) = parse_x509_pem(text.as_bytes()).unwrap();
        let (_, leaf) = parse_x509_pem(rest).unwrap();
        let (authority, leaf) = (authority.parse_x509().unwrap(), leaf.parse_x509().unwrap());
        authority.verify_signature(None).unwrap();
        leaf.verify_signature(Some(authority.public_key())).unwrap();
        assert!(authority.is_ca() && !leaf.is_ca());
        assert_eq!(
            [leaf.subject(), leaf.issuer()].map(ToString::to_string),
            ["CN=web", "CN=ca"]
        );
        assert_eq!(leaf.validity().not_after.timestamp(), 2 * 86_400);
        let names = &leaf
            .subject_alternative_name()
            .unwrap()
            .unwrap()
            .value
            .general_names;
        assert_eq!(
            names,
            &[
                GeneralName::DNSName("*.shop.test"),
                GeneralName::IPAddress(&[10, 0, 0, 1])
            ]
        );
    }
}

#[test]
fn a_certificate_that_is_never_read_costs_no_key() {
    // Making this many would exceed the work limit.
    assert_eq!(
        notes(r#"{{ range until 200 }}{{ $ca := genCA "ca" 1 }}{{ end }}done"#),
        "done"
    );
}
