//! The person's name and password.

use leptos::prelude::*;
use ongoing_types::{PasswordChange, ProfileChange};

use super::{Section, layout};
use crate::{
    accounts::revoke_keys_field,
    api,
    ui::*,
    workspace::{Workspace, page},
};

pub const SECTION: Section = Section {
    path: "/settings/profile",
    title: "Profile",
    icon: Icon::PERSON,
    lead: "How others in your organization see you, and how you sign in.",
};

#[component]
pub fn ProfilePage() -> AnyView {
    page(|| layout(&SECTION, None, (name_form(), password_form()).into_any()))
}

fn name_form() -> AnyView {
    let (me, toasts, task) = (Workspace::get().me, Ui::get().toasts, Task::default());
    let submit = move |values: Values| {
        task.run(
            api::change_profile(ProfileChange { name: values.text("name") }),
            move |changed| {
                me.set(changed);
                toasts.say("Your name is saved.");
            },
        );
    };
    let now = me.get_untracked();
    view! {
        <div class="card">
            <h3>{now.email} <small>{format!("{} of {}", format::capitalized(now.role.as_str()), now.org_name)}</small></h3>
            <Form task submit label="Save name" style="">
                <Field label="Name" name="name" value=now.name autocomplete="name" required=true />
            </Form>
        </div>
    }
    .into_any()
}

fn password_form() -> AnyView {
    let (me, toasts, task) = (Workspace::get().me, Ui::get().toasts, Task::default());
    let submit = move |values: Values| {
        let current_password =
            values.has("currentPassword").then(|| values.exact("currentPassword"));
        let change = PasswordChange {
            current_password,
            new_password: values.exact("newPassword"),
            revoke_api_keys: values.has("revokeApiKeys"),
        };
        task.run(api::change_password(change), move |()| {
            values.reset_form();
            me.write().has_password = true;
            toasts.say("Your password is saved.");
        });
    };
    view! {
        <div class="card">
            <h3>"Password" <small>"Saving it signs you out everywhere else."</small></h3>
            <Form task submit label="Save password" style="">
                <input hidden autocomplete="username" value=me.get_untracked().email />
                <Show when=move || me.read().has_password>
                    <Field
                        label="Current password"
                        name="currentPassword"
                        kind="password"
                        autocomplete="current-password"
                        required=true
                    />
                </Show>
                <Field
                    label="New password"
                    name="newPassword"
                    kind="password"
                    autocomplete="new-password"
                    hint="At least 8 characters."
                    required=true
                />
                {revoke_keys_field(false)}
            </Form>
        </div>
    }
    .into_any()
}
