//! Where and when a run happened, in the user's terms.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Labels that tie an investigation to a deployment or a CI run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunContext {
    /// The environment, such as production.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment_id: Option<String>,
    /// The CI run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// The step of the CI run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_id: Option<String>,
    /// The test suite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// The attempt of the CI run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<String>,
    /// The release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The project, where it was given. It is part of an issue's identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The service, which is part of an issue's identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// The commit that was deployed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_sha: Option<String>,
}
