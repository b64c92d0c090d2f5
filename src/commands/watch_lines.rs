//! What the watcher prints on a terminal: one short line for each event.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use monitor_model::{clip, mask, printable};
use monitor_watch::Event;

use super::cells::word;

const LONGEST: usize = 160;

pub(super) fn line(event: &Event) -> String {
    let (time, kind, text, end) = match event {
        Event::Tick { timestamp, hostname, watched, .. } => {
            let what = if *watched == 1 { "1 process".into() } else { format!("{watched} processes") };
            (*timestamp, "watching".into(), format!("{what} on {hostname}"), String::new())
        }
        Event::Alert { timestamp, alert } => {
            (*timestamp, word(&alert.rule), alert.detail.clone(), String::new())
        }
        Event::Stash { timestamp, alert, kept } => {
            let who =
                alert.process.as_ref().zip(alert.pid).map(|(name, pid)| format!("{name} (pid {pid}): "));
            let finding = &kept.finding;
            let what = finding.culprit.as_ref().map_or_else(
                || finding.summary.clone(),
                |it| format!("{} in {it}", finding.symptom.as_str()),
            );
            let issue = kept
                .issue
                .as_ref()
                .zip(kept.novelty)
                .map(|(issue, novelty)| format!(" · {} {}", word(&novelty), issue.id));
            let unrecorded = kept.issue_error.as_ref().map(|_| " · not recorded".into());
            (
                *timestamp,
                "found".into(),
                who.unwrap_or_default() + &what,
                issue.or(unrecorded).unwrap_or_default(),
            )
        }
        Event::Warning { message } => (Timestamp::now(), "warning".into(), message.clone(), String::new()),
    };
    let time = ZonedDateTime::new(time, TimeZone::system()).strftime("%H:%M:%S").to_string();
    format!("{time}  {kind}  {}{end}", printable(&clip(&mask(&text), LONGEST)))
}
