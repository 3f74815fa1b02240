//! The fields for a network policy and its allowlist, as organizations, projects and threads have.

use leptos::prelude::*;
use ongoing_types::{Network, NetworkPolicy};

use crate::ui::{Choice, Values, choice_group, select, text_area};

const POLICY: &str = "network.policy";
const HOSTS: &str = "network.hosts";

pub const POLICIES: [Choice; 3] = [
    policy("ask", "Ask first", "You decide about each new host that an agent tries to reach."),
    policy("open", "Open", "Agents reach every public host without asking."),
    policy("closed", "Closed", "Agents reach only the allowed hosts."),
];

pub fn policy_field(legend: &'static str, choices: &[Choice], chosen: NetworkPolicy) -> AnyView {
    choice_group(legend, "radio", POLICY, choices, Some(chosen.as_str()))
}

/// For a thread, which may have no policy of its own. `inherited` is the label of that choice.
pub fn override_field(inherited: &str, chosen: Option<NetworkPolicy>) -> AnyView {
    let mut options = vec![(String::new(), inherited.to_owned())];
    options.extend(POLICIES.iter().map(|it| (it.value.to_owned(), it.label.to_owned())));
    select("Network", POLICY, options, chosen.map_or("", NetworkPolicy::as_str))
}

pub fn hosts_field(label: &str, hosts: &[String]) -> AnyView {
    let hint = "One on each line: example.com, or *.example.com for its subdomains.";
    text_area(label, HOSTS, &hosts.join("\n"), Some(hint))
}

/// None if the choice is not a policy.
pub fn read(values: &Values) -> Option<Network> {
    let hosts = values.text(HOSTS).split_whitespace().map(str::to_owned).collect();
    Some(Network { policy: values.text(POLICY).parse().ok()?, hosts })
}

const fn policy(value: &'static str, label: &'static str, hint: &'static str) -> Choice<'static> {
    Choice { value, label, hint, recommended: false }
}
