//! Keys and tokens that carry their provider's prefix.

use std::ops::Range;

use super::anchor::Anchors;
use super::{labelled, unlisted, value};
use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_base64, is_base64_url, is_digit};
use Alphabet::{Alnum, Base64, Crypt, Dotted, Hex, Path, Ticket, Upper, Url};

/// Prefixes, what follows them, and the least length of that. A key runs to the end of its
/// alphabet, so a provider that lengthens its keys leaks no tail.
#[rustfmt::skip]
const FORMATS: &[(&[&str], Alphabet, usize)] = &[
    // Models: OpenAI, Anthropic and their imitators; Hugging Face, Groq, xAI, Perplexity, Replicate,
    // Fireworks, Cerebras, NVIDIA, Pinecone, LangSmith, Tavily, Bedrock.
    (&["sk-"], Url, 20),
    (&["hf_", "api_org_", "gsk_", "xai-", "pplx-", "r8_", "csk-"], Alnum, 30),
    (&["fw_"], Alnum, 24),
    (&["nvapi-", "pcsk_", "lsv2_pt_", "lsv2_sk_", "tvly-"], Url, 30),
    (&["ABSK", "bedrock-api-key-"], Base64, 80),
    // Clouds: AWS, Google, Alibaba, Tencent, Yandex, DigitalOcean, Heroku, Fly, Netlify, Cloudflare,
    // OpenShift, Tailscale.
    (&["AKIA", "ASIA", "ABIA", "ACCA", "A3T"], Upper, 16),
    (&["AIza"], Url, 30),
    (&["GOCSPX-"], Url, 24),
    (&["ya29.", "1//0"], Dotted, 30),
    (&["LTAI"], Alnum, 16),
    (&["AKID", "AQVN"], Url, 32),
    (&["dop_v1_", "doo_v1_", "dor_v1_"], Hex, 60),
    (&["HRKU-", "fo1_", "nfp_", "v1.0-", "sha256~", "tskey-"], Url, 30),
    (&["fm1a_", "fm1r_", "fm2_"], Base64, 80),
    // Source and packages: GitHub, GitLab, Atlassian, Sourcegraph, npm, PyPI, RubyGems, crates.io,
    // NuGet, Clojars, Docker, JFrog.
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_"], Alnum, 30),
    (&["github_pat_", "sgp_", "pypi-AgE"], Url, 30),
    (&["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "glft-", "glffct-", "glimt-", "gloas-", "glsoat-", "glagent-", "GR1348941"], Dotted, 20),
    (&["ATATT3", "ATCTT3", "ATBB"], Path, 28),
    (&["rubygems_"], Hex, 48),
    (&["cio"], Alnum, 32),
    (&["oy2", "CLOJARS_", "AKCp", "cmVmd"], Alnum, 43),
    (&["dckr_pat_", "dckr_oat_"], Url, 24),
    // Secrets and infrastructure: Vault, Doppler, 1Password, age, Pulumi, Databricks, PlanetScale,
    // Supabase, CircleCI, Buildkite, Prefect, Infracost, Octopus, Harness.
    (&["hvs.", "hvb.", "hvr."], Url, 24),
    (&["dp.pt.", "dp.st.", "dp.sa.", "dp.ct.", "pscale_tkn_", "pscale_pw_", "pscale_oauth_"], Dotted, 32),
    (&["ops_eyJ"], Base64, 80),
    (&["AGE-SECRET-KEY-1", "AGE-SECRET-KEY-PQ-1"], Alnum, 50),
    (&["pul-", "dapi", "bkua_"], Hex, 32),
    (&["sb_secret_", "CCIPAT_"], Url, 24),
    (&["pnu_", "ico-", "sbp_"], Alnum, 32),
    (&["API-"], Upper, 26),
    // Payments and shops: Stripe, Square, Shopify, Braintree, Razorpay, Flutterwave, Plaid, EasyPost,
    // Shippo, Duffel.
    (&["sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_", "rzp_live_"], Alnum, 10),
    (&["whsec_"], Base64, 24),
    (&["sq0atp-", "sq0csp-", "FLWSECK-", "FLWSECK_TEST-", "access-sandbox-", "access-production-", "access-development-"], Url, 12),
    (&["shpat_", "shpca_", "shppa_", "shpss_", "shippo_live_", "shippo_test_"], Hex, 32),
    (&["EZAK", "EZTK", "duffel_live_", "duffel_test_"], Url, 43),
    // Messages: Slack, Discord, Twilio, SendGrid, Mailgun, Brevo, Meta.
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxo-", "xoxc-", "xoxe-", "xoxe.xox", "xapp-"], Url, 10),
    (&["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/"], Path, 30),
    (&["SK", "key-"], Hex, 32),
    (&["SG."], Dotted, 40),
    (&["xkeysib-"], Url, 64),
    (&["EAAA", "EAAB", "EAAC", "EAAD", "EAAG", "EAAM"], Url, 56),
    // Monitoring and work: Grafana, Sentry, New Relic, Dynatrace, Sonar, Postman, Linear, Notion,
    // Figma, Typeform, Frame.io, ReadMe, Adobe, HubSpot, Mapbox.
    (&["glc_", "eyJrIjoi", "sntrys_", "sntryu_"], Base64, 32),
    (&["glsa_", "PMAK-", "figd_", "fio-u-", "pat-na1-", "pat-na2-", "pat-na3-", "pat-ap1-", "pat-eu1-"], Url, 32),
    (&["NRAK-", "NRII-", "NRJS-"], Url, 19),
    (&["dt0c01.", "tfp_", "sk.eyJ"], Dotted, 50),
    (&["sqa_", "sqp_", "squ_"], Hex, 40),
    (&["lin_api_", "ntn_", "secret_", "rdme_"], Alnum, 40),
    (&["p8e-"], Alnum, 32),
    // More models and data: Together, LlamaCloud, Jina, Firecrawl, E2B, Voyage, RunPod, Anyscale,
    // Weights & Biases, ElevenLabs, Apify, Neon, Aiven, Xata, Airtable, Contentful, Dropbox.
    (&["tgp_v1_", "llx-", "jina_", "esecret_", "wandb_v1_", "CFPAT-", "pa-", "sl.u.", "sl."], Url, 40),
    (&["fc-", "e2b_", "cosmo_", "sbp_v0_", "dos_v1_", "shptka_", "NRAA-"], Hex, 27),
    (&["sk_", "rpa_", "apify_api_", "napi_", "xau_"], Alnum, 30),
    (&["AVNS_", "npg_"], Url, 12),
    // More clouds and tools: AppSync, Amazon MWS, Akamai, Cloudflare, Vercel, Render, Docker Swarm,
    // Bitbucket, GitLab, Doppler, Defined Networking, Postman, PostHog, WakaTime, Riot, Nylas, Resend,
    // New Relic, Rootly, Salesforce, Instagram, X, Slack, Braintree, Mercado Pago, Paddle.
    (&["da2-", "PMAT-", "NRBR-", "NRIQ-", "rnd_"], Alnum, 19),
    (&["cfat_", "cfut_", "cfk_", "vcp_", "vck_", "vci_", "vca_", "vcr_", "phx_", "phs_", "pha_", "phr_", "rootly_", "lin_oauth_"], Alnum, 32),
    (&["amzn.mws.", "akab-", "SWMTKN-1-", "SWMKEY-1-", "BBDC-", "dnkey-", "waka_", "RGAPI-", "nyk_v0_", "xsmtpsib-", "APP_USR-", "pdl_live_", "pdl_sdbx_"], Url, 32),
    (&["glrtr-", "glwt-", "xoxd-", "dp.scim.", "dp.audit.", "sq0csb-"], Dotted, 20),
    (&["3MVG", "5Aep", "IGQVJ", "IGQWR", "dt0s01.", "dt0s16."], Dotted, 60),
    (&["access_token$production$", "access_token$sandbox$"], Crypt, 40),
    // Axiom, Zuplo, Scalingo, Netlify, Ory, MailerSend, Honeycomb, Daytona.
    (&["xaat-", "xapt-", "zpka_", "tk-us-", "nfc_", "nfo_", "nfu_", "nfb_", "ory_at_", "ory_rt_", "ory_st_", "mlsn.", "hcaik_", "dtn_"], Url, 32),
    // Dependency-Track, Friendli, Ionic, Sourcegraph, CodeRabbit, Deno, Pinterest, Polar, Shopify,
    // Trigger.dev, Unkey, Buildkite.
    (&["odt_", "flp_", "ion_", "slk_", "sgd_", "ddp_", "ddo_", "pina_", "pinr_", "polar_oat_", "polar_pat_", "shpua_", "tr_dev_", "tr_prod_", "unkey_", "bkct_", "bkar_"], Alnum, 20),
    (&["cr-"], Hex, 58),
    // 1Password's secret keys, Zoho.
    (&["A3-"], Url, 36),
    (&["1000."], Dotted, 65),
    // Confluent, Fauna, Yandex Translate.
    (&["cflt"], Base64, 60),
    (&["fnAC", "fnAE", "fnAF"], Url, 36),
    (&["trnsl.1.1."], Dotted, 50),
    // Addresses that hold the key: Zapier, Infura, Alchemy, IFTTT.
    (&["infura.io/v3/", "infura.io/ws/v3/", "alchemy.com/v2/", "alchemyapi.io/v2/", "with/key/"], Url, 20),
    (&["hooks.zapier.com/hooks/catch/"], Path, 12),
    // Standards: PASETO and PASERK, NTLM, Kerberos, password hashes, and a PEM private key in base64.
    (&["v2.local.", "v3.local.", "v4.local.", "v2.public.", "v3.public.", "v4.public.", "k4.local.", "k4.secret."], Dotted, 40),
    (&["$2a$", "$2b$", "$2y$", "$apr1$", "$1$", "$5$", "$6$", "$8$", "$y$", "$argon2"], Crypt, 30),
    (&["$krb5asrep$", "$krb5tgs$"], Ticket, 60),
    (&["TlRMTVNTUAAD", "LS0tLS1CRUdJTiBQUklWQVRF", "LS0tLS1CRUdJTiBSU0EgUFJJVkFU", "LS0tLS1CRUdJTiBFQyBQUklWQVRF", "LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZB"], Base64, 40),
];

#[derive(Clone, Copy)]
enum Alphabet {
    Hex,
    /// Capitals and digits; the only alphabet whose keys have a fixed length.
    Upper,
    Alnum,
    Url,
    Dotted,
    Base64,
    Path,
    Crypt,
    Ticket,
}

impl Alphabet {
    fn contains(self, byte: u8) -> bool {
        match self {
            Hex => byte.is_ascii_hexdigit(),
            Upper => byte.is_ascii_uppercase() || is_digit(byte),
            Alnum => is_alnum(byte),
            Url => is_base64_url(byte),
            Dotted => is_base64_url(byte) || byte == b'.',
            Base64 => is_base64(byte) || byte == b'_',
            Crypt => is_alnum(byte) || matches!(byte, b'.' | b'/' | b'$' | b'=' | b'+'),
            Ticket => Crypt.contains(byte) || b"@:*_-".contains(&byte),
            Path => is_base64_url(byte) || byte == b'/' || byte == b'=',
        }
    }
}

/// Where a prefix may start, and for each first byte a bit for every format that it may belong to.
#[expect(clippy::indexing_slicing, reason = "runs at compile time")]
static INDEX: (Anchors, [u128; 128]) = {
    let mut formats = [0; 128];
    let mut anchors = Anchors::of(&[
        ":AA",
        "8Q~",
        "7Q~",
        ".atlasv1.",
        "-us",
        "JQQJ",
        "pat",
        "00D",
    ]);
    let mut format = 0;
    while format < FORMATS.len() {
        let mut prefix = 0;
        while prefix < FORMATS[format].0.len() {
            anchors.add(FORMATS[format].0[prefix]);
            formats[FORMATS[format].0[prefix].as_bytes()[0] as usize] |= 1 << format;
            prefix += 1;
        }
        format += 1;
    }
    (anchors, formats)
};

/// How much of a candidate is read before it is judged.
const SAMPLE: usize = 96;

pub(super) fn find(scan: &mut Scan<'_>) {
    let text = scan.text;
    let mut from = 0;
    while let Some(word) = next_long_word(text, from) {
        let up_to_word_end = Text(&text.0[..word.end]);
        from = word.start;
        // Judging a key is costly, so the vaguer rules pass over the one that was found here.
        let mut known = 0..0;
        while let Some(at) = INDEX.0.next(up_to_word_end, from) {
            let forms = [prefixed, marked_inside, of_fixed_parts];
            let key = forms.iter().find_map(|form| form(text, at));
            from = key.as_ref().map_or(at + 1, |key| key.end);
            if let Some(key) = key {
                known = key.clone();
                scan.report(Kind::Secret, key);
            }
        }
        from = word.end;
        unlisted::find(scan, word.clone(), &known);
        labelled::find(scan, word, &known);
    }
}

/// The next run of visible ASCII that is long enough for a key.
#[inline(never)] // In its caller, the loop runs out of registers.
fn next_long_word(text: Text<'_>, mut from: usize) -> Option<Range<usize>> {
    const MIN_KEY: usize = 15;
    let is_visible = |byte: u8| (0x21..0x80).contains(&byte);
    // The same test on eight bytes at once: zero if all are visible.
    let invisible = |bytes: &[u8; 8]| {
        let bytes = u64::from_le_bytes(*bytes);
        (bytes.wrapping_sub(0x2121_2121_2121_2121) | bytes) & 0x8080_8080_8080_8080
    };
    loop {
        // Every key covers eight bytes that start at a multiple of eight; ordinary words seldom do.
        let (blocks, _) = text.tail(from).as_chunks::<8>();
        let at = from + 8 * blocks.iter().position(|block| invisible(block) == 0)?;
        let start = text.skip_back(at, at - from, is_visible);
        from = text.skip_long(at, is_visible);
        if from - start >= MIN_KEY {
            return Some(start..from);
        }
    }
}

fn prefixed(text: Text<'_>, start: usize) -> Option<Range<usize>> {
    let before = text.back(start, 1);
    let is_glued = is_alnum(before) && text.back(start, 3) != b'%';
    if is_glued && text.at(start + 3) != b'_' {
        return None;
    }
    let first = text.at(start);
    let mut candidates = *INDEX.1.get(usize::from(first))?;
    let mut formats = std::iter::from_fn(|| {
        let format = FORMATS.get(candidates.trailing_zeros() as usize)?;
        candidates &= candidates - 1;
        Some(format)
    });
    formats.find_map(|&(prefixes, alphabet, least)| {
        let prefix = prefixes.iter().find(|prefix| {
            prefix.as_bytes().first() == Some(&first)
                && text.tail(start).starts_with(prefix.as_bytes())
        })?;
        let body = start + prefix.len();
        let sample =
            text.slice(body..text.skip_up_to(body, SAMPLE, |byte| alphabet.contains(byte)));
        let is_cut_short = sample.len() < SAMPLE && is_alnum(text.at(body + sample.len()));
        // Base64 data holds every short prefix of letters sooner or later.
        let is_bare = prefix.bytes().all(is_alnum);
        let may_be_data = is_bare
            && !matches!(alphabet, Upper | Hex | Base64)
            && (matches!(before, b'+' | b'/' | b'-' | b'_')
                || matches!(text.at(body + sample.len()), b'+' | b'/')
                || (prefix.len() < 4 && sample.len() != least));
        let is_too_long = matches!(alphabet, Upper) && sample.len() > least + 1;
        if sample.len() < least
            || (is_glued && least < 30)
            || is_cut_short
            || may_be_data
            || is_too_long
            || value::is_made_up(sample, least)
        {
            return None;
        }
        let end = text.skip(body + sample.len(), |byte| alphabet.contains(byte));
        Some(start..text.skip_back(end, 3, |byte| byte == b'.'))
    })
}

/// Keys whose mark is not at their start: Telegram's, Microsoft Entra's and Terraform Cloud's.
fn marked_inside(text: Text<'_>, mark: usize) -> Option<Range<usize>> {
    let (head, tail): (_, fn(u8) -> bool) = match text.tail(mark) {
        [b':', b'A', b'A', ..] => (8..=12, is_base64_url),
        [b'7' | b'8', b'Q', b'~', ..] => (3..=3, |byte| {
            is_base64_url(byte) || matches!(byte, b'~' | b'.')
        }),
        rest if rest.starts_with(b".atlasv1.") => (14..=14, |byte| {
            is_base64_url(byte) || matches!(byte, b'.' | b'=')
        }),
        _ => return None,
    };
    let start = text.skip_back(mark, 16, |byte| {
        if text.at(mark) == b':' {
            is_digit(byte)
        } else {
            tail(byte)
        }
    });
    let is_key = head.contains(&(mark - start)) && text.skip_up_to(mark + 1, 32, tail) == mark + 33;
    is_key.then(|| start..text.skip(mark + 1, tail))
}

/// Keys made of parts of a fixed length: Mailchimp's, Azure's, Airtable's and Salesforce's.
fn of_fixed_parts(text: Text<'_>, mark: usize) -> Option<Range<usize>> {
    let is_hex = |byte: u8| byte.is_ascii_hexdigit();
    let start = || text.skip_back(mark, 64, is_alnum);
    let end = |from| text.skip_up_to(from, 80, is_alnum);
    match text.tail(mark) {
        [b'-', b'u', b's', b'0'..=b'9', ..] => (mark - start() == 32
            && text.behind(mark, 32).iter().copied().all(is_hex))
        .then(|| start()..text.skip_up_to(mark + 3, 2, is_digit)),
        [b'J', b'Q', b'Q', b'J', b'0'..=b'9', ..] => {
            (mark - start() == 52).then(|| start()..end(mark))
        }
        [b'p', b'a', b't', ..] => (end(mark) == mark + 17
            && text.at(mark + 17) == b'.'
            && text.skip_up_to(mark + 18, 65, is_hex) == mark + 82)
            .then_some(mark..mark + 82),
        [b'0', b'0', b'D', ..] if text.at(mark + 15) == b'!' && end(mark) == mark + 15 => {
            let end = text.skip(mark + 16, |byte| Dotted.contains(byte));
            (end >= mark + 80).then(|| mark..text.skip_back(end, 3, |byte| byte == b'.'))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::FORMATS;
    use crate::{Kinds, redact};

    #[test]
    fn the_shortest_key_of_every_format_is_found_at_any_offset() {
        for &(prefixes, _, least) in FORMATS {
            let body: String = "7A3F9C1E5B".chars().cycle().take(least).collect();
            for (prefix, indent) in prefixes
                .iter()
                .flat_map(|prefix| (0..4).map(move |indent| (prefix, indent)))
            {
                let text = format!("{:indent$}{prefix}{body} x", "");
                assert_eq!(
                    redact(&text, Kinds::SECRETS).trim(),
                    "<SECRET> x",
                    "{prefix}"
                );
            }
        }
    }
}
