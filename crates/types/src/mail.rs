//! How the installation sends mail.

words! {
    SmtpSecurity {
        /// Starts in the clear and must upgrade, usually on port 587.
        StartTls = "starttls",
        /// Encrypted from the start, usually on port 465.
        Tls = "tls",
        /// Unencrypted, for a relay on the same machine or network.
        None = "none",
    }
}

answers! {
    pub struct MailStatus {
        /// Without an SMTP server, mail is written to a folder and reaches nobody.
        pub delivers: bool,
        /// Only for the installation's owner.
        pub details: Option<MailDetails>,
    }

    pub struct MailDetails {
        /// Without its password.
        pub smtp: Option<SmtpSettings>,
        pub outbox_folder: String,
        /// Mails that wait for another attempt.
        pub waiting: u32,
        /// Why the latest of those has not gone out.
        pub last_error: Option<String>,
    }

    pub struct TestMail {
        pub to: String,
        /// False if it was written to the outbox folder.
        pub delivered: bool,
    }
}

requests! {
    pub struct SmtpSettings {
        pub host: String,
        pub port: u16,
        pub security: SmtpSecurity,
        pub username: Option<String>,
        /// Stored encrypted and never returned. Left out, the stored one stays if the host and the
        /// user name do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub password: Option<String>,
        /// Such as `Ongoing <ongoing@example.com>`.
        pub from: String,
    }
}
