//! What each rule finds, and what it leaves alone.

use super::*;

#[test]
fn credentials_are_known_by_shape_in_text_and_in_printed_json() {
    let (upper, run) = (RUN.to_uppercase(), |length: usize| &RUN[..length]);
    let credentials = [
        ("", format!("AKIA{}", &upper[..16]), "", "AWS access key"),
        ("aws_secret_access_key\t= ", format!("{}/+", run(38)), "", "AWS secret key"),
        ("\"SessionToken\": \"", format!("{RUN}{RUN}=="), "\"", "AWS session token"),
        ("?key=", format!("AIza{}", run(35)), "&a", "Google API key"),
        ("AccountKey=", format!("{RUN}=="), ";", "Azure key"),
        ("\u{1b}[31m", github_token(), "\u{1b}[0m", "GitHub token"),
        ("https://", github_token(), ":x-oauth-basic@github.com", "GitHub token"),
        ("", format!("ghs_12_eyJ{RUN}.e-{RUN}"), ".", "GitHub token"),
        ("", format!("github_pat_{}_{RUN}", run(22)), "", "GitHub token"),
        ("", format!("glpat-{}", run(20)), "", "GitLab token"),
        ("", format!("xoxb-1234567890-{}", run(24)), "", "Slack token"),
        ("https://hooks.slack.com/services/", format!("T0123/B0123/{RUN}"), "", "Slack webhook"),
        ("123456789", format!(":AA{}", run(33)), "", "Telegram token"),
        ("", format!("sk-ant-api03-{RUN}"), "", "Anthropic key"),
        ("Bearer ", format!("sk-proj-{RUN}"), "", "OpenAI key"),
        ("", format!("sk_live_{}", run(24)), "", "Stripe key"),
        ("Bearer ", format!("eyJ{}.eyJ_{RUN}.-{RUN}", run(17)), ".", "JSON Web Token"),
        ("postgres://app:", "hunter2".into(), "@db:5432/app", "Password in a URL"),
        ("redis://:", "p@ss#w0rd!é".into(), "@[::1]", "Password in a URL"),
    ];
    for (before, value, after, name) in credentials {
        let line = |value: &str| format!("a\n{before}{value}{after}\nb");
        assert_eq!(starred(Guardrails::default(), &line(&value)), line("*"));
        assert_eq!(starred(Guardrails::default(), &escape(&line(&value))), escape(&line("*")));
        let screened = screen(Guardrails::default(), &Value::from(line(&value)).to_string());
        assert_eq!(Vec::from_iter(screened.sightings.iter().map(|it| &*it.finding.name)), [name]);
    }
}

#[test]
fn a_private_key_is_masked_line_by_line_however_it_is_shown() {
    let ways: [fn(usize, &str) -> String; 9] = [
        |_, line| format!("{line}\n"),
        |_, line| format!("{line}\r\n"),
        |number, line| format!("{number}\t{line}\n"),
        |number, line| format!("{number:6}→{line}\n"),
        |number, line| format!("id_rsa:{number}:{line}\n"),
        |_, line| format!("+{line}\n"),
        |_, line| format!("    {line}\n"),
        |_, line| format!("{line}\\n"),
        |_, line| format!("  \"{line}\\n\" +\n"),
    ];
    let masked = key_lines().iter().fold(private_key(), |key, line| key.replace(line, "*"));
    for way in ways {
        let show = |key: &str| String::from_iter(key.lines().zip(1..).map(|(it, at)| way(at, it)));
        let (shown, masked) = (show(&private_key()), show(&masked));
        assert_eq!(starred(Guardrails::default(), &shown), masked);
        assert_eq!(starred(Guardrails::default(), &escape(&shown)), escape(&masked));
    }
    let starred = |text: &str| starred(Guardrails::default(), text);
    assert!(starred(&private_key().replace('\n', " ")).contains("KEY----- * -----END"));
    assert!(starred(&private_key()[..80]).ends_with("KEY-----\n*"));
    let encrypted = |key: &str| key.replacen('\n', "\nProc-Type: 4,ENCRYPTED\n\n", 1);
    assert_eq!(starred(&encrypted(&private_key())), encrypted(&masked));
}

#[test]
fn personal_data_needs_its_checksum() {
    for value in [
        "owner@example.com",
        "+44 20 7946 0958",
        "(415) 555-0132",
        "415-555-0132",
        "4111 1111 1111 1111",
        "378282246310005",
        "DE89 3704 0044 0532 0130 00",
        "BE68 5390 0754 7034",
        "GB82WEST12345698765432",
    ] {
        let line = |value: &str| format!("To\n{value} BIC 123.");
        assert_eq!(starred(with_personal_data(), &line(value)), line("*"));
        assert_eq!(starred(with_personal_data(), &escape(&line(value))), escape(&line("*")));
        assert_eq!(starred(Guardrails::default(), &line(value)), line(value));
    }
    for wrong in ["4111 1111 1111 1112", "DE88 3704 0044 0532 0130 00"] {
        assert_eq!(starred(with_personal_data(), wrong), wrong);
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    let code = r#"
        .sk-fading-circle-wrapper-large { } task-0123456789abcdefghijklmnop highs_and_lows
        hf_hub_download(repo) npm_config_registry ASIA_PACIFIC xoxo-gossip "sk-ant-..."
        aws_secret_access_key = os.environ["AWS_SECRET_ACCESS_KEY"]
        postgres://user:password@host postgres://postgres:postgres@db redis://:${PASSWORD}@cache
        f"mysql://{user}:{password}@{host}" "amqp://%s:%s@%s" https://user:<token>@host
        mongodb://root:$MONGO_PASSWORD@db https://u:****@host http://localhost:3000?to=a@b
        {"url":"http://localhost:3000","scope":"@types"} https://unpkg.com:443/react@18
        if text.startswith("-----BEGIN PRIVATE KEY-----"):
            return parsePkcs8PrivateKey(text)
        HEADER = "-----BEGIN PRIVATE KEY-----"
        width = columns
        FOOTER = "-----END PRIVATE KEY-----"
        git@github.com:a/b.git logo@2x.png react@18.2.0 Co-Authored-By: <noreply@anthropic.com>
        +2024-01-15 10:30 +3.14159265358 0.4111111111111111 1767225600000 192.168.100.1000
        00000000-4111-1111-1111-111100000000
    "#;
    for text in [code.to_owned(), escape(code)] {
        assert_eq!(starred(with_personal_data(), &text), text);
    }
}

#[test]
fn a_pattern_hides_its_match_or_its_value() {
    let starred = |pattern, text| starred(with_pattern(pattern, GuardrailAction::Mask), text);
    assert_eq!(starred(r"(?i)^(cust|ord)-\d+$", "a\nCUST-12\nb cust-3"), "a\n*\nb cust-3");
    assert_eq!(starred(r#""pin": "(?<value>\d*)""#, r#""pin": "1234""#), r#""pin": "*""#);
    assert_eq!(starred(r"(?s)<a>.*</a>", "<a>x\n  y</a>"), "*\n  *");
}

#[test]
fn a_bad_pattern_is_refused_with_its_cause() {
    for (pattern, cause) in [
        ("(a", "unclosed group"),
        ("(?=a)", "look-around"),
        ("a*", "empty"),
        (r"\w{999}", "complex"),
    ] {
        let error = Rules::new(with_pattern(pattern, GuardrailAction::Log)).err().unwrap();
        assert!(error.message.contains(cause), "{error}");
        assert_eq!(error.field.as_deref(), Some("patterns[0].pattern"));
    }
}

#[test]
fn a_pattern_that_matches_too_much_stops_the_request() {
    let body = Value::from("a ".repeat(100_001)).to_string();
    let error = try_screen(with_pattern("a", GuardrailAction::Log), &body).err().unwrap();
    assert!(error.message.contains("“Own” matches too much"), "{error}");
}
