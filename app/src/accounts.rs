//! The pages before the workspace: signing in, and creating the installation's owner.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use ongoing_types::{Credentials, NetworkPolicy, NewOwner, OrganizationChange};

use crate::{api, browser, root::with_installation, settings::network, ui::*};

#[component]
pub fn SignInPage() -> AnyView {
    let (query, task) = (use_query_map().get_untracked(), Task::default());
    let next = query.get("next").filter(|path| is_local(path)).unwrap_or_else(|| "/".to_owned());
    let submit = move |values: Values| {
        let credentials =
            Credentials { email: values.text("email"), password: values.exact("password") };
        let next = next.clone();
        task.run(api::sign_in_with_password(credentials), move |_| browser::load_page(&next));
    };
    let expired = query.get("link").map(|_| {
        let text = "That sign-in link has expired or was already used. Use your password, or ask for a new link.";
        notice(Tone::Warning, text.to_owned(), None)
    });
    let unowned = with_installation(|installation| {
        let text = "This installation has no owner yet. Open the link that the server printed when it started.";
        installation.needs_owner.then(|| notice(Tone::Neutral, text.to_owned(), None))
    });
    let form = view! {
        {expired}
        {unowned}
        <Form task submit label="Sign in">
            <Field label="Email" name="email" kind="email" autocomplete="username" required=true autofocus=true />
            <Field label="Password" name="password" kind="password" autocomplete="current-password" required=true />
        </Form>
    };
    lone_page("Sign in", "Your agents are where you left them.", form.into_any())
}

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
            <Field
                label="Password"
                name="password"
                kind="password"
                autocomplete="new-password"
                hint="At least 8 characters."
                required=true
            />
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

/// A page without the sidebar.
pub fn lone_page(title: &'static str, lead: &'static str, content: AnyView) -> AnyView {
    set_title(title);
    view! {
        <main class="lone">
            <div>
                <span class="logo">{icon(Icon::LOGO)}</span>
                <h1>{title}</h1>
                <p class="muted">{lead}</p>
                {content}
            </div>
        </main>
    }
    .into_any()
}

/// Browsers drop tabs and line breaks from an address, and read a backslash as a slash.
fn is_local(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && !path.contains(|c: char| c == '\\' || c.is_control())
}

#[cfg(test)]
mod tests {
    use super::is_local;

    #[test]
    fn signing_in_leads_only_to_this_site() {
        assert!(is_local("/") && is_local("/threads/thr_1?a=b"));
        for path in
            ["", "//example.com", "/\\example.com", "/\t/example.com", "https://example.com"]
        {
            assert!(!is_local(path), "{path}");
        }
    }
}
