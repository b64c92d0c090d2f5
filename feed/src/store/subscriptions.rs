//! Stored subscriptions.

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::{Tables, record};
use crate::error::Outcome;
use crate::filter::Filter;
use crate::time::Millis;
use crate::token::TokenHash;

/// What subscribing again replaces.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) filter: Filter,
    pub(crate) capabilities: Vec<String>,
    pub(crate) reset_policy: String,
    pub(crate) protocol: String,
    pub(crate) sink: Value,
    pub(crate) retire_after_mute_seconds: Option<Number>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Subscription {
    pub(crate) id: String,
    pub(crate) monitor: String,
    pub(crate) subscriber: String,
    pub(crate) token: TokenHash,
    pub(crate) terms: Terms,
    pub(crate) cursor: u64,
    /// What a cursor of 0 stands for: the whole log as it was then.
    pub(crate) floor_at_creation: u64,
    /// The highest seq that a pull from the stored cursor has returned.
    pub(crate) delivered_through: u64,
    /// How far acknowledgements have moved the cursor in all.
    pub(crate) advanced: u64,
    pub(crate) created: Millis,
    pub(crate) last_pull: Option<Millis>,
    /// In the future while a pull waits.
    pub(crate) heard_until: Millis,
    /// When the sweep may retire it; `None` once it is retired.
    pub(crate) mute_after: Option<Millis>,
}

impl Subscription {
    pub(crate) fn is_active(&self) -> bool {
        self.mute_after.is_some()
    }

    /// The first seq that it is owed.
    pub(crate) fn position(&self) -> u64 {
        if self.cursor == 0 { self.floor_at_creation } else { self.cursor }
    }
}

impl Tables<'_> {
    pub(crate) fn subscription(self, id: &str) -> Outcome<Option<Subscription>> {
        self.first("SELECT record FROM subscriptions WHERE id = ?", [id], record)
    }

    pub(crate) fn subscription_named(self, monitor: &str, subscriber: &str) -> Outcome<Option<Subscription>> {
        let sql = "SELECT record FROM subscriptions WHERE monitor = ? AND subscriber = ?";
        self.first(sql, [monitor, subscriber], record)
    }

    pub(crate) fn subscriptions_of(self, monitor: &str) -> Outcome<Vec<Subscription>> {
        self.all("SELECT record FROM subscriptions WHERE monitor = ?", [monitor], record)
    }

    pub(crate) fn mute_subscriptions(self, now: Millis) -> Outcome<Vec<Subscription>> {
        self.all("SELECT record FROM subscriptions WHERE mute_after < ? ORDER BY mute_after", [now], record)
    }

    pub(crate) fn save_subscription(self, it: &Subscription) -> Outcome<()> {
        let sql = "INSERT INTO subscriptions VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (id) DO UPDATE SET mute_after = ?4, record = ?5";
        self.run(sql, (&it.id, &it.monitor, &it.subscriber, it.mute_after, serde_json::to_string(it)?))
            .map(drop)
    }
}
