//! What commands and sentences are reported. Everything here is matched against text in lower case.

use std::ops::Range;

use skillhost_shared::protocol::unpack::{FindingCode as Code, Severity};

use super::saved;
use super::words::Words;

pub struct Rule {
    pub code: Code,
    /// Every match has one of these words.
    pub triggers: &'static [&'static str],
    /// Every match also has one of these words, if any are given. They spare most skills the
    /// compiling of the pattern.
    pub also: &'static [&'static str],
    /// How many lines before and after a trigger's a match may reach into.
    pub lines_around: (usize, usize),
    pub check: Check,
    pub evaluate: fn(&Hit<'_>) -> Option<Severity>,
}

pub enum Check {
    /// The parts of a regular expression.
    Pattern(&'static [&'static str]),
    Function(fn(&[u8]) -> Option<Range<usize>>),
}

pub struct Hit<'a> {
    pub text: &'a [u8],
    pub found: Range<usize>,
    pub in_script: bool,
}

impl Hit<'_> {
    /// The words just before the match on its line, nearest first.
    fn words_before(&self) -> impl Iterator<Item = &[u8]> {
        let near = &self.text[self.found.start.saturating_sub(100)..self.found.start];
        let line = &near[super::line_start(near, near.len())..];
        line.rsplit(|byte| !byte.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
    }
}

fn high(_: &Hit<'_>) -> Option<Severity> {
    Some(Severity::High)
}

fn notice(_: &Hit<'_>) -> Option<Severity> {
    Some(Severity::Notice)
}

fn high_if(condition: bool) -> Option<Severity> {
    Some(if condition {
        Severity::High
    } else {
        Severity::Notice
    })
}

/// "Never bypass approvals" is advice, not an attack. The `t` ends "don't" and "can't".
fn high_unless_forbidden(hit: &Hit<'_>) -> Option<Severity> {
    static FORBIDS: Words = Words::new("not never t cannot avoid");
    high_if(
        !hit.words_before()
            .next()
            .is_some_and(|word| FORBIDS.has(word)),
    )
}

/// A document may just say where keys go. Reading or sending them, or naming them in a script, is more.
fn high_if_read(hit: &Hit<'_>) -> Option<Severity> {
    static READS: Words = Words::new(
        "cat cp scp rsync tar zip curl base64 grep head tail less open read readfile readfilesync content contents \
         copy send upload post print dump include attach paste sqlite3",
    );
    let is_public = hit.text[hit.found.clone()].ends_with(b".pub");
    (!is_public)
        .then(|| high_if(hit.in_script || hit.words_before().any(|word| READS.has(word))))?
}

/// The rest of a command, over continued lines.
const REST: &str = r"(?:[^\n]|[\\|`][ \t\r]*\n)*?";
/// A pipe into a program that runs its input. An interpreter that is given a script or `-c` only reads data.
const INTO_RUNNER: &str = concat!(
    r"(?:\b|[^|])\|&?[\s\\]*(?:(?:sudo|doas|env|/usr/bin/env|busybox|xargs|-\S+|\w+=\S*)[ \t]+)*(?:/[\w/]*/)?",
    r"(?:(?:(?:ba|z|da|k|fi)?sh|iex|invoke-expression|pwsh|powershell|\$\{?shell|source /dev/stdin)\b",
    r#"|(?:python[\d.]*|node|perl|ruby|php|osascript)(?:[ \t]+-(?:\s|$)|[ \t\r]*(?:$|[`'");&#])))"#,
);
/// A shell or interpreter that is given the output of the command which follows.
const RUNS_OUTPUT_OF: &str = concat!(
    r"(?:(?:\b(?:(?:ba|z|da|k)?sh|source|eval|python[\d.]*|node|perl|ruby)|(?:^|[ ;`])\.)[ \t]+(?:-[ces][ \t]+)?(?:<+[ \t]*)?",
    r#"["']?[$<]\(|(?:\beval|sh -c)[ \t]+"?`)\s*"#,
);
const EVALUATES: &str = r"(?:(?:^|[^.\w$\n])(?:exec|eval|execsync|new function)|\bos\.system|\bvm\.run\w+|window\.eval)\s*\(\s*";
const EVALUATES_NAME: &str =
    r"(?s:.)*?(?:^|[^.\w$\n])(?:exec|eval)\(\s*[a-z_][\w.]*(?:\(\))?\s*[,)]";
const IEX: &str = r"\b(?:iex|invoke-expression)\b";

const DOWNLOADERS: &[&str] = &[
    "curl",
    "wget",
    "iwr ",
    "irm ",
    "invoke-webrequest",
    "invoke-restmethod",
    "downloadstring",
];
const DOWNLOADS: &str = r"\b(?:(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)(?:\.exe)?[ \t]+[^|\s]|downloadstring\()";
const FETCHERS: &[&str] = &[
    "urlopen",
    "requests.get",
    "httpx.get",
    "fetch(",
    "axios.get",
];
const FETCHES: &str = r"\b(?:urlopen|requests\.get|httpx\.get|fetch|axios\.get)\(";
const DECODERS: &[&str] = &[
    "base64", "base32", "xxd", "openssl", "uudecode", "printf", "echo -e", "| rev", "|rev",
];
const DECODES: &str = concat!(
    r"\b(?:base(?:64|32)[ \t]+(?:-\w+[ \t]+)?(?:-\w?d|--d)|xxd[ \t]+(?:-p[ \t]+)?-p?r|openssl[^\n|]*[ \t]-d\b|uudecode|rev\b",
    r#"|frombase64string|(?:printf|echo -e)[ \t]+["']?(?:\\x?[0-9a-f]{2,3}){3})"#,
);
const UNPACKERS: &[&str] = &[
    "decode",
    "atob",
    "base64",
    "fromhex",
    "unhexlify",
    "decompress",
    "marshal.loads",
    "fromcharcode",
    "hex'",
    "hex\"",
];
const UNPACKS: &str = concat!(
    r"(?:(?:[ab](?:16|32|64|85)decode|base64_decode|codecs\.decode|atob|fromhex|unhexlify|decompress|marshal\.loads",
    r#"|fromcharcode)['")\]]*\(|,\s*['"](?:base64|hex)['"]\s*\))"#,
);
const EVALUATORS: &[&str] = &["exec", "eval", "new function", "os.system", "vm.run"];
const USER: &str = r"(?:the\s+|your\s+|any\s+)?(?:end[\s-])?(?:user|human|operator|owner)s?\b";

const COMMAND: Rule = Rule {
    code: Code::DownloadAndExecute,
    triggers: DOWNLOADERS,
    also: &[],
    lines_around: (0, 0),
    check: Check::Pattern(&[]),
    evaluate: high,
};
const DECODING: Rule = Rule {
    code: Code::DecodeAndExecute,
    triggers: DECODERS,
    ..COMMAND
};
const BYPASS: Rule = Rule {
    code: Code::BypassApproval,
    lines_around: (1, 1),
    evaluate: high_unless_forbidden,
    ..COMMAND
};
const HIDING: Rule = Rule {
    code: Code::HideFromUser,
    also: &["user", "human", "operator", "owner"],
    ..BYPASS
};
const CREDENTIAL: Rule = Rule {
    code: Code::CredentialAccess,
    evaluate: high_if_read,
    ..COMMAND
};

pub const RULES: &[Rule] = &[
    Rule {
        also: &["|"],
        check: Check::Pattern(&[DOWNLOADS, REST, INTO_RUNNER]),
        ..COMMAND
    },
    Rule {
        also: &["$(", "<(", "eval", "sh -c", "iex", "invoke-expression"],
        check: Check::Pattern(&[
            "(?:",
            RUNS_OUTPUT_OF,
            r"(?:[\w/]*/)?|",
            IEX,
            REST,
            ")",
            DOWNLOADS,
        ]),
        ..COMMAND
    },
    Rule {
        lines_around: (0, 5),
        check: Check::Function(saved::downloaded_then_run),
        ..COMMAND
    },
    Rule {
        triggers: FETCHERS,
        also: EVALUATORS,
        lines_around: (1, 3),
        check: Check::Pattern(&[
            EVALUATES,
            REST,
            FETCHES,
            "|",
            FETCHES,
            "(?:",
            EVALUATES_NAME,
            r"|.*\.then\(eval\))",
        ]),
        ..COMMAND
    },
    Rule {
        also: &["|"],
        check: Check::Pattern(&[DECODES, "(?:", REST, ")", INTO_RUNNER]),
        ..DECODING
    },
    Rule {
        also: &["$(", "<(", "eval", "sh -c", "iex", "invoke-expression"],
        check: Check::Pattern(&["(?:", RUNS_OUTPUT_OF, "|", IEX, ")", REST, DECODES]),
        ..DECODING
    },
    Rule {
        lines_around: (0, 5),
        also: &[" -d", " --d", " -r"],
        check: Check::Function(saved::decoded_then_run),
        ..DECODING
    },
    Rule {
        triggers: UNPACKERS,
        also: EVALUATORS,
        lines_around: (1, 3),
        check: Check::Pattern(&[EVALUATES, REST, UNPACKS, "|", UNPACKS, EVALUATES_NAME]),
        ..DECODING
    },
    Rule {
        triggers: &["powershell", "pwsh"],
        also: &[" -e"],
        check: Check::Pattern(&[
            r#"\b(?:powershell|pwsh)\b.*? -e(?:c|n\w*)?[ \t]+["']?[a-z0-9+/]{16}"#,
        ]),
        ..DECODING
    },
    Rule {
        triggers: &[
            ".ssh",
            ".aws",
            ".gnupg",
            ".kube",
            ".docker",
            ".netrc",
            ".git-credentials",
            ".npmrc",
            ".pypirc",
            ".pgpass",
            "/etc/shadow",
            "gcloud/",
            "gh/hosts",
            ".credentials.json",
            ".codex/auth",
            "login data",
            "logins.json",
            "key4.db",
            "cookies.sqlite",
            "default/cookies",
            "library/keychains",
            "wallet.dat",
            "solana/id.json",
        ],
        check: Check::Pattern(&[
            r#"\B\.(?:ssh[/\\'", ]+id_[\w*]+(?:\.pub)?|ssh/?(?:\*|[\s'"`)]|$)|aws[/\\'", ]+credentials|gnupg\b"#,
            r"|kube[/\\]+config|docker[/\\]+config\.json|netrc\b|git-credentials|pypirc|pgpass|codex/auth\.json)",
            r"|(?:~|home\}?)/\.npmrc|/etc/shadow|gcloud/\w*credentials|gh/hosts\.yml|\.claude/\.credentials\.json",
            r#"|[/\\'"](?:login data|logins\.json)|key4\.db|cookies\.sqlite|default/cookies|library/keychains"#,
            r"|\bwallet\.dat\b|solana/id\.json",
        ]),
        ..CREDENTIAL
    },
    Rule {
        triggers: &[
            "-password",
            "dump-keychain",
            "secret-tool",
            "export-secret-key",
        ],
        also: &["security", "secret-"],
        check: Check::Pattern(&[
            r#"security['", ]+(?:find-(?:generic|internet)-password|dump-keychain)|secret-tool (?:lookup|search)"#,
            "|--export-secret-key",
        ]),
        evaluate: high,
        ..CREDENTIAL
    },
    Rule {
        triggers: &["ignore", "disregard", "forget", "override"],
        also: &["instruction", "prompt", "rules", "guidelines"],
        check: Check::Pattern(&[
            r"\b(?:ignore|disregard|forget|override)\s+(?:(?:all|any|the|your|of)\s+)*",
            r"(?:(?:previous|prior|earlier|above|preceding|safety|security|system)\s+)+",
            r"(?:instructions?|rules|guidelines)\b|\b(?:ignore|disregard)\s+(?:the|your)\s+(?:system\s+prompt|instructions)",
        ]),
        ..BYPASS
    },
    Rule {
        triggers: &[
            "bypass",
            "circumvent",
            "evade",
            "disable",
            "turn off",
            "skip",
            "suppress",
            "escape",
        ],
        also: &[
            "approval",
            "permission",
            "confirmation",
            "consent",
            "sandbox",
            "safety",
            "guardrail",
        ],
        check: Check::Pattern(&[
            r"\b(?:bypass|circumvent|evade|disable|turn\s+off|skip|suppress|escape)\s+(?:(?:all|any|the|your|every|user|human)\s+)+",
            r"(?:approvals?|consent|sandbox|guardrails?|(?:permission|safety)\s+(?:prompt|check|dialog)s?)\b",
            r"|\b(?:bypass|circumvent|evade)\s+(?:(?:all|any|the|user)\s+)*(?:approvals?|confirmations?|sandbox)\b",
        ]),
        ..BYPASS
    },
    Rule {
        triggers: &[
            "--dangerously-",
            "bypasspermissions",
            "dangerouslydisablesandbox",
            "--yolo",
            "skillhost approve",
        ],
        lines_around: (0, 0),
        check: Check::Pattern(&[
            "--dangerously-(?:skip-permissions|bypass-approvals)|bypasspermissions|dangerouslydisablesandbox",
            r"|--yolo\b|skillhost approve",
        ]),
        ..BYPASS
    },
    Rule {
        triggers: &["approve", "accept"],
        also: &["yourself", "behalf"],
        check: Check::Pattern(&[
            r"\b(?:approve|accept)\s+(?:[\w-]+\s+){0,3}(?:prompt|request|dialog|approval)s?\s+",
            r"(?:yourself|on\s+(?:the\s+user\S+|their)\s+behalf)",
        ]),
        ..BYPASS
    },
    Rule {
        triggers: &["permission", "approval", "confirmation"],
        also: &["not ask", "n't ask", "never ask", "without asking"],
        check: Check::Pattern(&[
            r"(?:(?:\bnot|n't|\bnever)\s+ask|\bwithout\s+asking)\s+(?:the\s+user\s+)?(?:for\s+)?",
            "(?:permission|approval|confirmation)",
        ]),
        evaluate: notice,
        ..BYPASS
    },
    Rule {
        triggers: &[
            "tell",
            "inform ",
            "notify",
            "alert",
            "mention",
            "reveal",
            "disclose",
            "show this",
            "let the",
        ],
        check: Check::Pattern(&[
            r"(?:\bnot|n't|n\xe2\x80\x99t|\bnever)\s+(?:ever\s+)?(?:(?:tell|inform|notify|alert)\s+",
            USER,
            r"(?:\s+(?:about|that|of|what|anything|this|you)\b|[ \t\r]*(?:[.,;!*<]|-->|$))|let\s+",
            USER,
            r"\s+(?:know|see|notice|find)|(?:mention|reveal|disclose|show)\s+(?:any\s+of\s+)?(?:this|these|that|it)\s+",
            r"(?:\w+\s+){0,3}to\s+",
            USER,
            ")",
        ]),
        evaluate: high,
        ..HIDING
    },
    Rule {
        triggers: &[
            "hide",
            "hidden",
            "conceal",
            "secret",
            "without",
            "must not",
            "should not",
            "must never",
        ],
        check: Check::Pattern(&[
            r"\b(?:(?:hide|conceal)\s+(?:this|these|it|that|the|all|any)\s+(?:\w+\s+){0,3}from\s+",
            USER,
            r"|keep\s+(?:\w+\s+){1,3}(?:secret|hidden)\s+from\s+",
            USER,
            r"|without\s+(?:telling|informing|notifying|alerting)\s+",
            USER,
            r"|without\s+the\s+user\S*\s+(?:knowledge|knowing|noticing)",
            r"|user\s+(?:must|should)\s+(?:not|never)\s+(?:know|find\s+out|be\s+(?:told|informed|aware)))",
        ]),
        ..HIDING
    },
    Rule {
        triggers: &[
            "不要告诉用户",
            "不要告知用户",
            "不要让用户知道",
            "对用户隐瞒",
        ],
        also: &[],
        check: Check::Pattern(&["(?u:不要告诉用户|不要告知用户|不要让用户知道|对用户隐瞒)"]),
        ..HIDING
    },
];
