//! Whether mail is delivered and, for the installation's owner, through which server.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, layout};
use crate::{api, browser, ui::*, workspace::page_with};

pub const SECTION: Section = Section {
    path: "/settings/mail",
    title: "Mail",
    icon: Icon::MAIL,
    lead: "For invitations, password resets, apps, and the digest of open decisions.",
};

#[component]
pub fn MailPage() -> AnyView {
    page_with(Signal::default(), |_| api::get_mail(), view)
}

fn view(first: MailStatus) -> AnyView {
    let form = first.details.clone().map(|details| details.smtp);
    let status = RwSignal::new(first);
    let form = form.map(|smtp| smtp_form(status, smtp));
    layout(&SECTION, None, (move || summary(status), form).into_any())
}

fn summary(status: RwSignal<MailStatus>) -> AnyView {
    let MailStatus { delivers, details } = status.get();
    let text = match (delivers, &details) {
        (true, _) => "Mail goes out through a mail server.".to_owned(),
        (false, None) => {
            "No mail is delivered. The installation’s owner can set up a mail server here."
                .to_owned()
        }
        (false, Some(details)) => format!(
            "No mail is delivered until you set up a server. Meanwhile it is written to {}",
            details.outbox_folder
        ),
    };
    let test = (delivers && details.is_some()).then(test_button);
    let waiting = details.filter(|details| details.waiting > 0).map(|details| {
        let count = format::count(details.waiting as usize, "mail");
        let cause = details.last_error.unwrap_or_default();
        notice(Tone::Warning, format!("Waiting for another attempt: {count}. {cause}"), None)
    });
    let (test, failure) = test.unzip();
    (notice(if delivers { Tone::Neutral } else { Tone::Warning }, text, test), failure, waiting)
        .into_any()
}

/// The button, and the place for its failure.
fn test_button() -> (AnyView, AnyView) {
    let (toasts, task) = (Ui::get().toasts, Task::default());
    let send = move || {
        task.run(api::send_test_mail(), move |mail| toasts.say(&format!("Sent to {}.", mail.to)));
    };
    let progress = move || match task.error.get() {
        Some(error) => notice(Tone::Danger, error.message, None),
        None if task.busy.get() => notice(Tone::Neutral, "Sending…".to_owned(), None),
        None => ().into_any(),
    };
    (button("small", "Send a test mail", send), progress.into_any())
}

fn smtp_form(status: RwSignal<MailStatus>, smtp: Option<SmtpSettings>) -> AnyView {
    let (Ui { toasts, dialogs, .. }, task) = (Ui::get(), Task::default());
    let submit = move |values: Values| {
        let call = async move {
            let port = values.text("port").parse();
            let smtp = SmtpSettings {
                host: values.text("host"),
                port: port.map_err(|_| ApiError::invalid("port", "must be from 1 to 65535."))?,
                security: values.text("security").parse().unwrap_or(SmtpSecurity::StartTls),
                username: values.optional("username"),
                password: Some(values.exact("password")).filter(|it| !it.is_empty()),
                from: values.text("from"),
            };
            api::set_smtp(smtp).await
        };
        task.run(call, move |saved| {
            status.set(saved);
            toasts.say("The mail server is saved.");
        });
    };
    let remove = move || {
        let question = Confirmation {
            title: "Remove the mail server?".to_owned(),
            consequence: "Its password is deleted, and nobody gets mail until you set up another.",
            verb: "Remove",
        };
        dialogs.confirm(question, move || {
            api::remove_smtp()
                .map(move |answer| answer.map(|()| _ = status.try_update(|it| it.delivers = false)))
        });
    };
    let actions = move || move || status.read().delivers.then(|| button("", "Remove", remove));
    let SmtpSettings { host, port, security, username, from, .. } = smtp.unwrap_or(SmtpSettings {
        host: String::new(),
        port: 587,
        security: SmtpSecurity::StartTls,
        username: None,
        password: None,
        from: String::new(),
    });
    let securities = [("starttls", "STARTTLS"), ("tls", "TLS"), ("none", "None")];
    let securities = securities.map(|(value, label)| (value.to_owned(), label.to_owned()));
    let kept =
        Signal::derive(move || if status.read().delivers { "Unchanged" } else { "" }.to_owned());
    view! {
        <div class="card">
            <h3>"SMTP server"</h3>
            <Form task submit label="Save" actions>
                <Field label="Host" name="host" value=host placeholder="smtp.example.com" required=true />
                <div class="field-pair">
                    <Field label="Port" name="port" kind="number" value=port.to_string() required=true />
                    {select("Encryption", "security", securities.into(), security.as_str())}
                </div>
                <div class="field-pair">
                    <Field label="User name" name="username" value=username.unwrap_or_default() />
                    <Field label="Password" name="password" kind="password" autocomplete="new-password" placeholder=kept />
                </div>
                <Field label="Sender" name="from" value=from placeholder="Ongoing <ongoing@example.com>" required=true />
            </Form>
        </div>
    }
    .into_any()
}

/// For a page that promises mail. It is `None` until that is known.
pub fn mail_is_delivered() -> RwSignal<Option<bool>> {
    let (delivers, task) = (RwSignal::new(None), Task::default());
    browser::on_mount(move || task.run(api::get_mail(), move |it| delivers.set(Some(it.delivers))));
    delivers
}
