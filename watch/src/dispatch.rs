//! What the webhook and the desktop are told.

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::Address;
use monitor_engine::watching::{Kept, hostname};
use monitor_model::{Finding, Issue, Novelty, Suspect, sha256_hex};
use serde::Serialize;

use crate::courier::Postbox;
use crate::ledger::Ticket;
use crate::notification::Notification;
use crate::webhook::Post;

/// A webhook's body for an issue: the alert's fields, so that one receiver reads both kinds, and then the rest.
#[derive(Serialize)]
struct IssueBody<'a> {
    #[serde(flatten)]
    alert: &'a Alert,
    novelty: Option<Novelty>,
    issue: Option<&'a Issue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    issue_error: Option<&'a str>,
    culprit: Option<&'a Suspect>,
    finding: &'a Finding,
    occurrence_id: Option<&'a str>,
    host: &'a str,
    evidence_uri: Option<&'a str>,
}

pub(crate) struct Dispatch {
    pub(crate) webhook: Postbox<Post>,
    pub(crate) desktop: Option<Postbox<Notification>>,
    /// An investigating watcher sends its conclusions, and not the alerts that lead to them.
    pub(crate) sends_issues: bool,
}

impl Dispatch {
    pub(crate) fn alert(&self, alert: &Alert, at: Timestamp, address: Option<&Address>, ticket: &Ticket) {
        if !self.sends_issues {
            let key = key_of(alert, at);
            self.send(alert, key, Notification::new(alert.rule.as_str(), &alert.detail), address, ticket);
        }
    }

    /// Sends an issue that is new or has regressed. A fault that could not be recorded may be either.
    pub(crate) fn issue(&self, alert: &Alert, kept: &Kept, address: Option<&Address>, ticket: &Ticket) {
        let Kept { issue, occurrence, novelty, finding, .. } = kept;
        let subject = match novelty {
            Some(Novelty::New) => "new issue",
            Some(Novelty::Regressed) => "regressed issue",
            Some(_) => return,
            None => "unrecorded fault",
        };
        let found_nothing =
            !finding.symptom.is_fault() && issue.as_ref().is_none_or(|issue| issue.kind == "investigation");
        if !self.sends_issues || found_nothing {
            return;
        }
        let body = IssueBody {
            alert,
            novelty: *novelty,
            issue: issue.as_ref(),
            issue_error: kept.issue_error.as_deref(),
            culprit: finding.culprit.as_ref(),
            finding,
            occurrence_id: occurrence.as_ref().map(|occurrence| occurrence.id.as_str()),
            host: &hostname(),
            evidence_uri: kept.stash.as_ref().map(|stash| stash.uri.as_str()),
        };
        let key = body.occurrence_id.map_or_else(|| key_of(alert, Timestamp::now()), String::from);
        let place = issue.as_ref().map(|issue| format!("{} in {}: ", issue.id, issue.service));
        let text = place.unwrap_or_default() + &finding.summary;
        self.send(&body, key, Notification::new(subject, &text), address, ticket);
    }

    fn send(
        &self,
        body: &impl Serialize,
        key: String,
        notification: Notification,
        address: Option<&Address>,
        ticket: &Ticket,
    ) {
        if let Some((address, body)) = address.cloned().zip(serde_json::to_string(body).ok()) {
            self.webhook.post(Post { address, body, key }, ticket);
        }
        if let Some(desktop) = &self.desktop {
            desktop.post(notification, ticket);
        }
    }
}

fn key_of(alert: &Alert, at: Timestamp) -> String {
    sha256_hex(format!("{at} {}", alert.detail).as_bytes())
}
