//! JUnit XML that holds to both Ant's schema and Jenkins': a suite for each feature file.

use std::collections::BTreeMap;
use std::time::Duration;

use super::html::escape;
use super::results::{Feature, Played, Results, Status};

pub(super) fn report(results: &Results) -> String {
    let suites: String = (results.features().enumerate())
        .map(|(id, feature)| suite(results, id, feature))
        .collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn suite(results: &Results, id: usize, feature: &Feature) -> String {
    let all = || feature.scenarios.iter();
    let count = |status| all().filter(|played| played.status == status).count();
    let errors = all().filter(|played| played.is_mistake()).count();
    let mut namesakes = BTreeMap::<&str, usize>::new();
    all().for_each(|played| *namesakes.entry(&played.name).or_default() += 1);
    let cases = all().map(|played| case(feature, played, namesakes[played.name.as_str()] == 1));
    let name = match feature.heading.name.as_str() {
        "" => &feature.file,
        name => name,
    };
    format!(
        "  <testsuite id=\"{id}\" name=\"{}\" package=\"{}\" hostname=\"localhost\" timestamp=\"{}\" \
         tests=\"{}\" failures=\"{}\" errors=\"{errors}\" skipped=\"{}\" time=\"{:.3}\">\n    \
         <properties>\n      <property name=\"conditions\" value=\"{}\"/>\n    </properties>\n\
         {}    <system-out/>\n    <system-err/>\n  </testsuite>\n",
        escape(name),
        escape(&feature.file),
        results.started.strftime("%FT%T"),
        feature.scenarios.len(),
        count(Status::Failed) - errors,
        count(Status::Skipped),
        all()
            .map(|played| played.duration)
            .sum::<Duration>()
            .as_secs_f64(),
        escape(&results.conditions),
        cases.collect::<String>(),
    )
}

fn case(feature: &Feature, played: &Played, has_own_name: bool) -> String {
    let (reason, message) = (escape(&played.reason), escape(&played.message));
    let outcome = match played.status {
        Status::Passed => String::new(),
        Status::Skipped => format!("<skipped message=\"{reason}\"/>"),
        Status::Failed if played.is_mistake() => {
            format!("<error type=\"mistake\" message=\"{reason}\">{message}</error>")
        }
        Status::Failed => {
            format!("<failure type=\"failure\" message=\"{reason}\">{message}</failure>")
        }
    };
    // CI systems keep one of the cases that share a name, and it may be the one that passed.
    let name = match has_own_name && !played.name.is_empty() {
        true => played.name.clone(),
        false => format!("{} (line {})", played.name, played.line),
    };
    // They also read a class's name as packages, up to its last dot.
    let class = feature.file.trim_end_matches(".feature");
    format!(
        "    <testcase name=\"{}\" classname=\"{}\" time=\"{:.3}\">{outcome}</testcase>\n",
        escape(name.trim()),
        escape(&class.trim_start_matches(['.', '/']).replace('/', ".")),
        played.duration.as_secs_f64(),
    )
}
