//! What the webhook and the desktop are told.

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::Address;
use monitor_engine::watching::Kept;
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
    novelty: Novelty,
    issue: &'a Issue,
    culprit: Option<&'a Suspect>,
    finding: &'a Finding,
    occurrence_id: &'a str,
    host: Option<&'a str>,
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
            let key = sha256_hex(format!("{at} {}", alert.detail).as_bytes());
            self.send(alert, key, Notification::new(alert.rule.as_str(), &alert.detail), address, ticket);
        }
    }

    /// Sends an issue that is new or has regressed.
    pub(crate) fn issue(&self, alert: &Alert, kept: &Kept, address: Option<&Address>, ticket: &Ticket) {
        let Kept {
            issue: Some(issue), occurrence: Some(occurrence), novelty: Some(novelty), finding, ..
        } = kept
        else {
            return;
        };
        let subject = match novelty {
            Novelty::New => "new issue",
            Novelty::Regressed => "regressed issue",
            _ => return,
        };
        let found_nothing = issue.kind == "investigation" && !finding.symptom.is_fault();
        if self.sends_issues && !found_nothing {
            let body = IssueBody {
                alert,
                novelty: *novelty,
                issue,
                culprit: finding.culprit.as_ref(),
                finding,
                occurrence_id: &occurrence.id,
                host: occurrence.host.as_deref(),
                evidence_uri: kept.stash.as_ref().map(|stash| stash.uri.as_str()),
            };
            let text = format!("{} in {}: {}", issue.id, issue.service, finding.summary);
            self.send(&body, occurrence.id.clone(), Notification::new(subject, &text), address, ticket);
        }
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
