//! Inviting people, on the page of members.

use std::time::Duration;

use leptos::prelude::*;
use ongoing_types::*;

use super::{entry, members::People, reveal};
use crate::{api, browser, ui::*};

pub fn form(people: People) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let submit = move |values: Values| {
        let lifetime = values.text("expiresAt").parse().ok().map(Duration::from_secs);
        let invitation = NewInvitation {
            email: values.text("email"),
            role: values.text("role").parse().ok(),
            expires_at: lifetime.map(|lifetime| browser::now() + lifetime),
            mail: Some(values.has("mail")),
        };
        task.run(api::create_invitation(invitation), move |link| {
            people.reload();
            show_link(dialogs, link);
        });
    };
    let roles = [
        ("member", "Member", "Reads every thread, and works in their own and in team projects."),
        ("admin", "Admin", "Also manages members, providers and every project."),
    ];
    let roles = roles.map(|(value, label, hint)| Choice { value, label, hint, recommended: false });
    let lifetimes =
        [1, 7, 28].map(|days| days * 86_400).map(|it| (it.to_string(), format::duration(it)));
    let week = lifetimes[1].0.clone();
    view! {
        <Form task submit label="Invite" cancellable=true>
            <Field label="Email" name="email" kind="email" required=true />
            {choice_group("Role", "radio", "role", &roles, Some("member"))}
            {select("Valid for", "expiresAt", lifetimes.into(), &week)}
            {checkbox("Mail them the link", "mail", "You also get it to copy.", true)}
        </Form>
    }
    .into_any()
}

pub fn show_link(dialogs: Dialogs, InvitationLink { email, url, mailed, .. }: InvitationLink) {
    let advice = match mailed {
        true => format!("It is being mailed to {email}. You can also pass it on yourself."),
        false => format!("No mail is sent, so pass it on to {email} yourself."),
    };
    dialogs.open("Their invitation link", move || reveal(&url, "link", &advice));
}

pub fn entry_of(people: People, invitation: Invitation) -> AnyView {
    let Ui { toasts, dialogs, .. } = Ui::get();
    let Invitation { id, email, role, inviter_name, expires_at, expired, .. } = invitation;
    let again =
        NewInvitation { email: email.clone(), role: Some(role), expires_at: None, mail: None };
    let renew = move || {
        let link = api::create_invitation(again.clone());
        toasts.attempt(async move {
            show_link(dialogs, link.await?);
            people.reload();
            Ok(())
        });
    };
    let title = format!("Revoke the invitation of {email}?");
    let revoke = move || {
        let (id, consequence) = (id.clone(), "Its link stops working at once.");
        people.confirm(
            Confirmation { title: title.clone(), consequence, verb: "Revoke" },
            move || api::revoke_invitation(id.clone()),
        );
    };
    let badges = (
        (role == Role::Admin).then(|| badge(Tone::Neutral, "Admin")),
        expired.then(|| badge(Tone::Warning, "Expired")),
    );
    let detail = (format!("Invited by {inviter_name} · Valid until "), local_time(expires_at));
    let actions = (
        icon_button(Icon::REFRESH, &format!("Send {email} a new link"), renew),
        icon_button(Icon::TRASH, &format!("Revoke the invitation of {email}"), revoke),
    );
    entry(&email, badges.into_any(), detail.into_any(), actions.into_any())
}
