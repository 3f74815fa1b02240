//! Creating the installation's owner.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use ongoing_types::{NetworkPolicy, NewOwner, OrganizationChange};

use super::{lone_page, new_password_field};
use crate::{api, browser, root::with_installation, settings::network, ui::*};

#[component]
pub fn SetupPage() -> AnyView {
    let (query, task) = (use_query_map(), Task::default());
    let submit = move |values: Values| {
        let owner = NewOwner {
            token: query.read_untracked().get("token").unwrap_or_default(),
            email: values.text("email"),
            password: values.exact("password"),
            name: values.optional("name"),
            org_name: values.optional("orgName"),
        };
        let change = OrganizationChange { name: None, network: network::read(&values) };
        let call = async move {
            api::create_owner(owner).await?;
            // The default project is made later, and starts with this policy. The link is used up
            // by now, so a failure leaves the stricter policy rather than this page.
            _ = api::change_organization(change).await;
            Ok(())
        };
        task.run(call, |()| browser::load_page("/"));
    };
    let owned = with_installation(|installation| {
        let action = view! { <a class="button small" href="/sign-in">"Sign in"</a> }.into_any();
        let text = "This installation has its owner already.".to_owned();
        (!installation.needs_owner).then(|| notice(Tone::Neutral, text, Some(action)))
    });
    let form = view! {
        {owned}
        <Form task submit label="Create account">
            <Field label="Your name" name="name" autocomplete="name" autofocus=true />
            <Field label="Email" name="email" kind="email" autocomplete="username" required=true />
            {new_password_field("Password")}
            <Field label="Organization" name="orgName" autocomplete="organization" placeholder="Optional" />
            {network::policy_field("Network access of new projects", &network::POLICIES[..2], NetworkPolicy::Ask)}
        </Form>
    };
    lone_page(
        "Welcome to Ongoing",
        "Create the account that owns this installation.",
        form.into_any(),
    )
}
