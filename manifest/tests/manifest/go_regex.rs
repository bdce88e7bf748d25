use fleetlab_manifest::go_regex::compile;

#[test]
fn patterns_find_what_they_find_in_go() {
    for (pattern, text, found) in [
        (r"\w+", "éa1", "a1"),
        (r"\d", "٣4", "4"),
        (r"\bb", "éb", "b"),
        (r"[\w-.]+", "a-b.c/", "a-b.c"),
        (r"[][&&a]+", "x[&]", "[&]"),
        (r"[^[:alpha:]\s]+", "a 12", "12"),
        (r"\Qa.b\E+", "axb a.bb", "a.bb"),
        ("{{x}}a{2}b{,1}", "{{x}}aab{,1}", "{{x}}aab{,1}"),
        (r"\<\101\x42\>", "<AB>", "<AB>"),
        (r"(?i)(?P<name>a)\p{^Greek}", "Aλ Ab", "Ab"),
    ] {
        assert_eq!(
            compile(pattern).unwrap().find(text).unwrap().as_str(),
            found,
            "{pattern}"
        );
    }
}

#[test]
fn what_go_refuses_is_refused() {
    for pattern in [
        "(?x)a", "(?=a)", r"(a)\1", "a**", "a{1001}", "[a", "[a-", "(", r"\e", "\\",
    ] {
        assert!(
            compile(pattern)
                .unwrap_err()
                .to_string()
                .ends_with(&format!("`{pattern}`"))
        );
    }
}
