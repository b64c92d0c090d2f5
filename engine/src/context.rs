//! Fills a run's labels from monitor's own environment.

use monitor_model::{RunContext, clip};

const LABEL_LENGTH: usize = 200;

/// The first that is not empty wins: what was given, `MONITOR_<FIELD>`, then the field's fallbacks.
pub(crate) fn resolve(given: &RunContext, variable: impl Fn(&str) -> Option<String>) -> RunContext {
    let label = |given: &Option<String>, names: &[&str]| {
        let candidates = given.iter().cloned().chain(names.iter().filter_map(|name| variable(name)));
        candidates.map(|value| clip(value.trim(), LABEL_LENGTH).into_owned()).find(|value| !value.is_empty())
    };
    let run_folder = || {
        let folder = label(&None, &["MONITOR_RUN_DIR"])?;
        Some(std::path::Path::new(&folder).file_name()?.to_string_lossy().into_owned())
    };
    RunContext {
        environment: label(
            &given.environment,
            &["MONITOR_ENVIRONMENT", "CHALUPA_CI_ENVIRONMENT", "CHALUPA_ENV", "CHALUPA_ENVIRONMENT"],
        ),
        deployment_id: label(&given.deployment_id, &["MONITOR_DEPLOYMENT_ID", "CHALUPA_DEPLOYMENT_ID"]),
        run_id: label(&given.run_id, &["MONITOR_RUN_ID", "CHALUPA_CI_RUN_ID", "CHALUPA_RUN_ID"])
            .or_else(run_folder)
            .or_else(|| label(&None, &["GITHUB_RUN_ID", "CI_PIPELINE_ID", "BUILDKITE_BUILD_ID"])),
        step_id: label(&given.step_id, &["MONITOR_STEP_ID", "CHALUPA_CI_STEP_ID"]),
        suite: label(&given.suite, &["MONITOR_SUITE", "CHALUPA_CI_SUITE"]),
        attempt: label(&given.attempt, &["MONITOR_ATTEMPT", "CHALUPA_CI_ATTEMPT"]),
        release: label(&given.release, &["MONITOR_RELEASE", "CHALUPA_RELEASE"]),
        project: label(&given.project, &["MONITOR_PROJECT"]),
        service: label(&given.service, &["MONITOR_SERVICE", "CHALUPA_SERVICE"]),
        git_sha: label(
            &given.git_sha,
            &[
                "MONITOR_GIT_SHA",
                "GIT_SHA",
                "GITHUB_SHA",
                "CI_COMMIT_SHA",
                "BUILDKITE_COMMIT",
                "CIRCLE_SHA1",
                "GIT_COMMIT",
            ],
        ),
    }
}

pub(crate) fn from_environment(given: &RunContext) -> RunContext {
    resolve(given, |name| std::env::var(name).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_label_that_is_not_empty_wins() {
        let variables = [
            ("MONITOR_RELEASE", "ignored"),
            ("MONITOR_ENVIRONMENT", " "),
            ("CHALUPA_ENV", "staging"),
            ("CHALUPA_ENVIRONMENT", "ignored"),
            ("MONITOR_RUN_DIR", "/runs/run-7/"),
            ("GITHUB_SHA", "abc"),
        ];
        let given = RunContext { release: Some("1.4".into()), ..RunContext::default() };
        let context =
            resolve(&given, |name| variables.iter().find(|(key, _)| *key == name).map(|(_, v)| (*v).into()));
        let expected = RunContext {
            environment: Some("staging".into()),
            run_id: Some("run-7".into()),
            git_sha: Some("abc".into()),
            ..given
        };
        assert_eq!(context, expected);
    }
}
