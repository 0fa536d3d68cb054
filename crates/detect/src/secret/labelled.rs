//! Long random tokens that follow a provider's name or a secret's, however the two are joined:
//! `deepgram = …`, `Datadog application key …`, `"api_keys": ["…"]`.

use std::ops::Range;

use super::name::{self, Sort};
use super::{assignment, unnamed, value};
use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_base64_url, is_blank, is_digit, is_one_of, is_quote, words};

const MIN_TOKEN: usize = 16;
/// Anything longer is data, such as an image.
const MAX_TOKEN: usize = 512;
const MAX_LABEL: usize = 64;
/// Values are often aligned in a column, far from their names.
const MAX_GAP: usize = 64;

/// Services that issue keys. Names that are also everyday words, or that often stand before a
/// commit or an object's id, are left out.
const PROVIDERS: &str = " abuseipdb adafruit adyen agora ai21 ai21studio airbrake airtable aiven akamai alchemy \
    algolia alibaba alienvault alphavantage amadeus amplitude anthropic apify appdynamics appsflyer artifactory asana \
    assemblyai atlassian auth0 azurestorage backblaze bamboohr baremetrics beamer bigcommerce binance bitbucket bitfinex \
    bitly bittrex blockfrost braintree braze brevo brightdata browserstack bugsnag buildkite calendly cerebras chargebee \
    circleci clarifai clearbit clickhouse clickup cloudflare cloudinary cloudsmith codacy codeclimate codecov \
    cohere coinbase coingecko coinmarketcap confluent contentful coveralls crowdin crowdstrike databricks datadog \
    deepgram deepl deepseek digitalocean discord docusign doppler droneci dropbox dynatrace easypost elevenlabs \
    etherscan etsy eventbrite facebook fastly figma finnhub firebase flickr foursquare freshbooks freshdesk \
    fullstory gemini giphy gitter gocardless grafana groq gumroad heroku hetzner honeybadger honeycomb hubspot \
    huggingface imagekit imgur infobip infura instagram intercom ipinfo ipstack jenkins jfrog jotform kaggle klaviyo \
    kraken kucoin launchdarkly linkedin linode loggly logzio lokalise looker mailchimp mailgun mailjet \
    mandrill mapbox mattermost meilisearch messagebird mistral mixpanel mollie netlify newrelic newsapi nexmo ngrok \
    nylas nytimes okta onesignal openai openrouter openweather openweathermap opsgenie optimizely owm pagerduty \
    paypal paystack pendo perplexity pinecone pingdom pipedrive plivo postmark pushbullet pushover qdrant qualys rapidapi \
    razorpay recurly rollbar salesforce saucelabs scaleway sendbird sendgrid sendinblue serpapi shodan shopify \
    smartsheet snyk sonarcloud sonarqube sourcegraph sparkpost splunk squarespace statuspage strava \
    sumologic supabase tavily telegram telnyx thingsboard todoist travis travisci trello twitch twitter \
    typeform typesense unsplash upstash uptimerobot vercel virustotal vonage vultr wakatime wandb weaviate webex \
    webflow wistia yandex yelp zendesk zerotier zoho ";
/// The words with which a label may end after the provider's name.
const SECRET_WORDS: &str = "key keys apikey token tokens secret secrets api auth access pat bearer credential credentials private";
/// The other words that may stand between the provider's name and those.
const QUALIFIERS: &str = "app application client server admin master service account personal user project \
    write read ingest integration routing storage sdk rest signing webhook prod production live test io com ai";

/// What a label says about the token after it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    /// A provider's name alone, which also stands before its models and ids.
    Provider,
    Secret,
    /// A vaguer name, which makes demands of its own on the value.
    Named(Sort),
}

/// Searches `word`, a run of text without spaces, apart from the key at `known`.
pub(super) fn find(scan: &mut Scan<'_>, word: Range<usize>, known: &Range<usize>) {
    let text = scan.text;
    let is_part = |byte| {
        is_base64_url(byte) | (byte == b'+') | (byte == b'/') | (byte == b'.') | (byte == b'~')
    };
    let mut start = word.start;
    while start + MIN_TOKEN <= word.end {
        let end = text.skip_long(start, is_part);
        let is_known = *known == (start..end) && !matches!(text.at(end), b':' | b'=');
        if (MIN_TOKEN..=MAX_TOKEN).contains(&(end - start)) && text.at(end) != b'(' && !is_known {
            let end = text.skip_back(end, 3, |byte| byte == b'.');
            if label_before(scan, start).is_some_and(|label| label.fits(text.slice(start..end)))
                || unnamed::is_key(scan, start..end)
            {
                // The second half of `id:secret` belongs to the key.
                let pair_end = text.skip_up_to(end + 1, MAX_TOKEN, is_base64_url);
                let is_pair = text.at(end) == b':' && pair_end > end + MIN_TOKEN;
                let end = if is_pair { pair_end } else { end };
                scan.report(
                    Kind::Secret,
                    start..text.skip_up_to(end, 2, |byte| byte == b'='),
                );
            }
        }
        start = end + 1;
    }
}

/// The label that the words before `at`, or the name of the field, give.
fn label_before(scan: &Scan<'_>, at: usize) -> Option<Label> {
    let text = scan.text;
    if at == 0 {
        return Label::of(Text(scan.key).behind(scan.key.len(), MAX_LABEL));
    }
    let end = text.skip_back(at, MAX_GAP, |byte| {
        is_quote(byte)
            || is_blank(byte)
            || matches!(byte, b'\\' | b'=' | b':' | b'>' | b'(' | b'[' | b'*' | b'|')
    });
    // In a sentence, a provider's name alone is no label.
    let is_prose = text.slice(end..at) == b" "
        && !is_one_of(
            text.slice(text.skip_back(end, 8, is_alnum)..end),
            "is key token",
        );
    if end == at || is_prose || text.behind(end + 1, 8) == Kind::Secret.mask().as_bytes() {
        return None;
    }
    let start = text.skip_back(end, MAX_LABEL, |byte| {
        is_base64_url(byte) || matches!(byte, b'.' | b' ')
    });
    let label = text.slice(start..end);
    Label::of(label.strip_suffix(b" is").unwrap_or(label))
}

impl Label {
    fn of(label: &[u8]) -> Option<Self> {
        label.last().filter(|&&byte| is_alnum(byte))?;
        let parts: Vec<_> = words(label).collect();
        let mut rest = parts.as_slice();
        while let [before @ .., last] = rest {
            let is_last = rest.len() == parts.len();
            if ends_with_provider(rest) {
                return Some(if is_last {
                    Self::Provider
                } else {
                    Self::Secret
                });
            }
            let is_number = last.len() <= 2 && last.iter().copied().all(is_digit);
            if !(is_number
                || is_one_of(last, SECRET_WORDS)
                || (!is_last && is_one_of(last, QUALIFIERS)))
            {
                break;
            }
            rest = before;
        }
        let singular = label
            .strip_suffix(b"s")
            .or(label.strip_suffix(b"S"))
            .unwrap_or(label);
        if rest.len() < parts.len() && name::sort_of(singular) == Some(Sort::Credential) {
            return Some(Self::Secret);
        }
        let name = label.rsplit(|&byte| byte == b' ').next()?;
        let sort = name::sort_of(name)?;
        let is_qualified = rest.len() < parts.len()
            && words(name).count() > 1
            && matches!(sort, Sort::Token | Sort::NamedKey);
        (is_qualified || sort == Sort::Password).then_some(Self::Named(sort))
    }

    fn fits(self, token: &[u8]) -> bool {
        if matches!(self, Self::Named(sort) if !assignment::fits(sort, token)) {
            return false;
        }
        let prefix = token.iter().position(|byte| !byte.is_ascii_lowercase());
        let has_prefix =
            prefix.is_some_and(|end| end > 1 && matches!(token.get(end), Some(b'-' | b'_')));
        !(self == Self::Provider && has_prefix)
            && token.iter().copied().any(is_digit)
            && value::is_generated(token)
            && !value::is_location(token)
    }
}

/// A name may be written as up to three words, as in `LaunchDarkly` and `AI21_STUDIO`.
fn ends_with_provider(words: &[&[u8]]) -> bool {
    let mut name = vec![b' '];
    words.iter().rev().take(3).any(|word| {
        name.splice(0..0, word.iter().map(u8::to_ascii_lowercase));
        memchr::memmem::find_iter(PROVIDERS.as_bytes(), &name)
            .any(|at| Text(PROVIDERS).back(at, 1) == b' ')
    })
}
