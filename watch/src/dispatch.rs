//! What the webhook and the desktop are told.

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::watching::{Claim, Kept, Letter, PostQueue, hostname};
use monitor_engine::{Address, Engine, Error};
use monitor_model::{Novelty, mask_json, printable, sha256_hex};
use serde_json::{Value, json};

use crate::alert_log::LoggedAlert;
use crate::delivery::Queue;
use crate::event::Listener;
use crate::notification::Notification;
use crate::webhook::Post;

pub(crate) struct Dispatch {
    pub(crate) engine: Engine,
    pub(crate) listener: Listener,
    pub(crate) webhook: Queue<Post>,
    pub(crate) desktop: Option<Queue<Notification>>,
    /// An investigating watcher sends its conclusions, and not the alerts that lead to them.
    pub(crate) sends_issues: bool,
    /// The name of its queue on the disk.
    pub(crate) receiver: String,
}

impl Dispatch {
    /// A receiver in the settings keeps its queue when its URL is corrected.
    pub(crate) fn receiver_of(flag: Option<&Address>) -> String {
        flag.map_or("settings".into(), |address| format!("{:.16}", sha256_hex(address.expose().as_bytes())))
    }

    pub(crate) fn alert(
        &self,
        alert: &Alert,
        at: Timestamp,
        address: Option<&Address>,
        logged: &LoggedAlert,
    ) {
        if self.sends_issues {
            return;
        }
        let (subject, key) = (alert.rule.as_str(), sha256_hex(format!("{at} {}", alert.detail).as_bytes()));
        if let Some(address) = address {
            self.webhook.post(
                post(address, key, &with_text(json!(alert), subject, &alert.detail), None),
                Some(logged),
            );
        }
        self.notify(subject, &alert.detail, logged);
    }

    /// Notes on the disk that a capture may make a new issue, before it does.
    pub(crate) fn expect(&self, capture_id: &str, alert: &Alert, address: Option<&Address>) -> Option<Claim> {
        let letter = Letter::Expected { capture_id: capture_id.into(), alert: json!(alert) };
        address.filter(|_| self.sends_issues).and_then(|_| self.queue().ok()?.add(letter).ok())
    }

    /// Sends an issue that is new or has regressed. A fault that could not be recorded may be either.
    pub(crate) fn issue(
        &self,
        alert: Value,
        kept: &Kept,
        address: Option<&Address>,
        logged: Option<&LoggedAlert>,
    ) {
        let Kept { issue, occurrence, novelty, finding, .. } = kept;
        let subject = match novelty {
            _ if !self.sends_issues => return,
            Some(Novelty::New) => "new issue",
            Some(Novelty::Regressed) => "regressed issue",
            None if finding.symptom.is_fault() => "unrecorded fault",
            _ => return,
        };
        let place = issue.as_ref().map(|issue| format!("{} in {}: ", issue.id, issue.service));
        let unsaid = finding.culprit.as_ref().filter(|culprit| !finding.summary.contains(&culprit.func));
        let text = place.unwrap_or_default()
            + &finding.summary
            + &unsaid.map(|it| format!(", at {it}")).unwrap_or_default();
        logged.into_iter().for_each(|logged| self.notify(subject, &text, logged));
        let Some(address) = address else { return };

        // The alert's fields come first, so that one receiver reads both kinds of body.
        let mut body = with_text(alert, subject, &text);
        let cited = || occurrence.as_ref()?.evidence_refs.first();
        for (name, value) in [
            ("novelty", json!(novelty)),
            ("issue", json!(issue)),
            ("culprit", json!(finding.culprit)),
            ("finding", json!(finding)),
            ("occurrence_id", json!(occurrence.as_ref().map(|occurrence| &occurrence.id))),
            ("host", json!(hostname())),
            ("evidence_uri", json!(kept.stash.as_ref().map(|stash| &stash.uri).or_else(cited))),
        ]
        .into_iter()
        .chain(kept.issue_error.as_ref().map(|error| ("issue_error", json!(error))))
        {
            body[name] = value;
        }
        let unique = || sha256_hex(format!("{} {text}", Timestamp::now()).as_bytes());
        let key = occurrence.as_ref().map_or_else(unique, |occurrence| occurrence.id.clone());
        let queued =
            self.queue().and_then(|queue| queue.add(Letter::Ready { key: key.clone(), body: body.clone() }));
        let claim = queued.map_err(|error| {
            self.listener.warn(format!("webhook: a delivery will not outlive this watcher: {error}"))
        });
        self.webhook.post(post(address, key, &body, claim.ok()), logged);
    }

    /// Takes up what an earlier watcher, or an earlier round of attempts, left undelivered.
    pub(crate) fn resume(&self, address: &Address, most: usize) -> Result<(), Error> {
        for (claim, letter) in self.queue()?.unclaimed()?.take(most) {
            match letter {
                Letter::Ready { key, body } => {
                    self.webhook.post(post(address, key, &body, Some(claim)), None)
                }
                Letter::Expected { capture_id, alert } => {
                    if let Some(kept) = self.engine.kept(&capture_id)? {
                        self.issue(alert, &kept, Some(address), None);
                    }
                    claim.delivered();
                }
            }
        }
        Ok(())
    }

    fn queue(&self) -> Result<PostQueue, Error> {
        self.engine.post_queue(&self.receiver)
    }

    fn notify(&self, subject: &str, text: &str, logged: &LoggedAlert) {
        self.desktop.iter().for_each(|desktop| desktop.post(Notification::new(subject, text), Some(logged)));
    }
}

fn post(address: &Address, key: String, body: &Value, claim: Option<Claim>) -> Post {
    Post {
        address: address.clone(),
        body: mask_json(&body.to_string()).into_owned(),
        key,
        claim: claim.into(),
    }
}

/// Slack and Mattermost refuse a body without `text`. As code, a target's names mention nobody and link nowhere.
fn with_text(mut body: Value, subject: &str, text: &str) -> Value {
    let text =
        printable(text).replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    if let Some(fields) = body.as_object_mut() {
        fields.insert("text".into(), format!("monitor, {subject}: `{text}`").into());
        return body;
    }
    json!({})
}
