//! The installation's mail server.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, mail::settings};
use ongoing_types::*;

operations! {
    "Mail"

    /// Says whether mail is delivered, and gives the installation's owner the details.
    GET "mail" 200
    fn get_mail() -> MailStatus = |control, caller: Caller| settings::status(control, caller);

    /// Sets the SMTP server. For the installation's owner.
    PUT "mail/smtp" 200
    fn set_smtp(; smtp: SmtpSettings) -> MailStatus
        = |control, caller: Caller| settings::set(control, caller, smtp);

    /// Removes the SMTP server, so that mail goes to the outbox folder. For the installation's owner.
    DELETE "mail/smtp" 204
    fn remove_smtp() -> () = |control, caller: Caller| settings::remove(control, caller);

    /// Sends the caller a mail at once. For the installation's owner.
    POST "mail/test" 200
    fn send_test_mail() -> TestMail = |control, caller: Caller| settings::send_test(control, caller);
}
