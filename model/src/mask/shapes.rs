//! Tokens that are known by their shape, wherever they stand.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Secret, pattern};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:
            (?:gh[pousr]|npm|hf|gsk|r8|shp(?:at|ca|pa|ss)|dop_v1|doo_v1|lin_api|sntry[su]|whsec) _ [A-Za-z0-9+/=]{20,}
          | github_pat_\w{20,}
          | gl(?:pat|ptt|rt|dt|cbt) - [\w-]{20,}
          | (?:xox[abeprs]|xapp) - \d[\w-]{10,}                  # Slack
          | [sr]k_(?:live|test)_ [A-Za-z0-9]{10,}                # Stripe
          | sk-[\w-]{20,}                                        # OpenAI, Anthropic
          | (?:AKIA|ASIA|ABIA|ACCA) [A-Z0-9]{16} \b              # AWS
          | AIza[\w-]{30,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,} # Google
          | SG\.[\w-]{16,}\.[\w-]{16,}                           # SendGrid
          | pypi-Ag[\w-]{40,}
          | hv[sbr]\.[\w-]{20,}                                  # Vault
          | dckr_pat_[\w-]{20,}
          | AGE-SECRET-KEY-1[A-Z0-9]{40,}
          | eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*                      # JSON Web Tokens
        )",
    )
});

/// The secret is the one group that takes part.
static AFTER_A_MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:Bearer|Basic|Token)[\ ]([\w.~+/=-]{16,})
        | hooks\.slack\.com/\w+/([\w/]{20,})
        | discord(?:app)?\.com/api/webhooks/([\w/-]{20,})
        | api\.telegram\.org/bot(\d+:[\w-]{20,})",
    )
});

/// To the key's last line, or to the end of a text that shows only its first ones.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"PRIVATE[\ ]KEY(?:[\ ]BLOCK)?----- (?:[\s"'`+,]|\\[rn])* ( [A-Za-z0-9+/]{16} [\w\s+/=\\"'`,]* )"#,
    )
});

/// A line of such a key that stands alone, as PEM and OpenSSH wrap them.
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^[\ \t"'`+]* ([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?) (?:\\n)? [\ "'`+,\\]* $"#)
});

pub(super) fn find(text: &str, secrets: &mut Vec<Secret>) {
    let bytes = text.as_bytes();
    // Names such as `sk-fading-circle-container` have these shapes too, and neither digits nor capitals.
    let is_random = |secret: &Secret| {
        bytes[secret.clone()].iter().skip(3).any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
    };
    secrets.extend(TOKEN.find_iter(bytes).map(|token| token.range()).filter(is_random));
    for marked in [&AFTER_A_MARK, &PRIVATE_KEY].into_iter().flat_map(|marked| marked.captures_iter(bytes)) {
        secrets.extend(marked.iter().skip(1).flatten().map(|secret| secret.range()).filter(is_random));
    }
    let has_both_cases =
        |line: &[u8]| line.iter().any(u8::is_ascii_uppercase) && line.iter().any(u8::is_ascii_lowercase);
    if let Some(line) = KEY_LINE.captures(bytes).and_then(|line| line.get(1)) {
        secrets.extend(has_both_cases(line.as_bytes()).then(|| line.range()));
    }
}
