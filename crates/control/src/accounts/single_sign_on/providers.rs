//! The providers that people may sign in through. One can vouch for any address, the owner's too, so
//! they are the installation's owner's to set, and never an admin's.

use ongoing_types::*;
use url::{Host, Url};

use super::{CALLBACK_PATH, START_PATH, remote::Remote};
use crate::{
    Caller, Control, Result, fields, github, idempotency, mail,
    store::{Connection, Flag},
    tokens::new_id,
};

const MANAGE: &str = "set up sign-in providers";
const MAX_PROVIDERS: usize = 10;
const MAX_SECRET_CHARS: usize = 4_000;

pub async fn options(control: &Control) -> Result<SignInOptions> {
    let providers = all(&mut *control.store.read().await?).await?;
    let choice =
        |Provider { id, name, .. }| SignInChoice { name, url: format!("{START_PATH}/{id}") };
    Ok(SignInOptions {
        providers: providers.into_iter().map(choice).collect(),
        resets_by_mail: mail::settings::delivers(&control.store).await?,
    })
}

pub async fn settings(control: &Control, caller: &Caller) -> Result<SignInSettings> {
    caller.require_owner(MANAGE)?;
    let providers = all(&mut *control.store.read().await?).await?;
    Ok(SignInSettings {
        callback_url: callback_url(control),
        providers: providers.into_iter().map(Provider::view).collect(),
    })
}

pub async fn create(
    control: &Control,
    caller: &Caller,
    new: NewSignInProvider,
) -> Result<SignInProvider> {
    caller.require_owner(MANAGE)?;
    let NewSignInProvider { kind, name, url, client_id, client_secret, trust_emails } = new;
    let for_github = |default: &str| (kind == SignInKind::GitHub).then(|| default.to_owned());
    let name = name.or_else(|| for_github("GitHub")).unwrap_or_default();
    let url = check_url(&url.or_else(|| for_github(github::PUBLIC_URL)).unwrap_or_default())?;
    let blank = String::new;
    let mut provider = Provider {
        id: new_id(),
        kind,
        url,
        name: blank(),
        client_id: blank(),
        sealed_client_secret: blank(),
        trust_emails,
    };
    let change = SignInProviderChange {
        name: Some(name),
        client_id: Some(client_id),
        client_secret: Some(client_secret),
        trust_emails: None,
    };
    provider.apply(control, change)?;
    Remote::of(control, &provider).await.map_err(|error| error.0.at("url"))?;

    let mut tx = control.store.write().await?;
    if all(&mut tx).await?.len() >= MAX_PROVIDERS {
        let message =
            format!("There can be at most {MAX_PROVIDERS} sign-in providers. Remove one.");
        return Err(ErrorCode::TooLarge.because(message).into());
    }
    provider.save(&mut tx, control.now()).await?;
    idempotency::commit(control, caller, tx, provider.view()).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &SignInProviderId,
    change: SignInProviderChange,
) -> Result<SignInProvider> {
    caller.require_owner(MANAGE)?;
    let mut tx = control.store.write().await?;
    let mut provider =
        all(&mut tx).await?.into_iter().find(|it| it.id == *id).ok_or_else(not_found)?;
    provider.apply(control, change)?;
    provider.save(&mut tx, control.now()).await?;
    tx.commit().await?;
    Ok(provider.view())
}

pub async fn delete(control: &Control, caller: &Caller, id: &SignInProviderId) -> Result<()> {
    caller.require_owner(MANAGE)?;
    match control.store.execute(sql!("DELETE FROM sign_in_providers WHERE id = $1", id)).await? {
        0 => Err(not_found().into()),
        _ => Ok(()),
    }
}

#[derive(Clone, sqlx::FromRow)]
pub(super) struct Provider {
    pub id: SignInProviderId,
    pub kind: SignInKind,
    pub name: String,
    /// Without a slash at its end.
    pub url: String,
    pub client_id: String,
    sealed_client_secret: String,
    #[sqlx(try_from = "Flag")]
    pub trust_emails: bool,
}

impl Provider {
    pub async fn load(control: &Control, id: &SignInProviderId) -> Result<Option<Self>> {
        Ok(all(&mut *control.store.read().await?).await?.into_iter().find(|it| it.id == *id))
    }

    /// `None` if `secret.key` has changed.
    pub fn client_secret(&self, control: &Control) -> Option<String> {
        control.store.vault.unseal(self.id.as_str(), &self.sealed_client_secret)
    }

    fn apply(&mut self, control: &Control, change: SignInProviderChange) -> Result<()> {
        self.name = fields::name("name", change.name.as_ref().unwrap_or(&self.name))?;
        self.client_id =
            fields::name("clientId", change.client_id.as_ref().unwrap_or(&self.client_id))?;
        self.trust_emails = change.trust_emails.unwrap_or(self.trust_emails);
        if let Some(secret) = change.client_secret.as_deref().map(str::trim) {
            fields::at_most("clientSecret", secret, MAX_SECRET_CHARS)?;
            if secret.is_empty() {
                return Err(ApiError::invalid("clientSecret", "is empty.").into());
            }
            self.sealed_client_secret = control.store.vault.seal(self.id.as_str(), secret);
        }
        Ok(())
    }

    async fn save(&self, db: &mut Connection, now: Timestamp) -> Result<()> {
        let statement = sql!(
            "INSERT INTO sign_in_providers VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (id) DO UPDATE
             SET name = $3, client_id = $5, sealed_client_secret = $6, trust_emails = $8",
            self.id,
            self.kind.as_str(),
            self.name,
            self.url,
            self.client_id,
            self.sealed_client_secret,
            now,
            self.trust_emails,
        );
        statement.run(db).await.map(drop)
    }

    fn view(self) -> SignInProvider {
        let Self { id, kind, name, url, client_id, trust_emails, .. } = self;
        SignInProvider { id, kind, name, url, client_id, trust_emails }
    }
}

pub(super) fn callback_url(control: &Control) -> String {
    format!("{}{CALLBACK_PATH}", control.options.origin)
}

/// Whether nobody on the way can read a secret, or answer in the provider's place.
pub(super) fn is_confidential(url: &Url) -> bool {
    match (url.scheme(), url.host()) {
        ("http", Some(Host::Domain(name))) => name == "localhost",
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        (scheme, _) => scheme == "https",
    }
}

fn check_url(text: &str) -> Result<String> {
    let text = fields::name("url", text)?;
    let is_plain =
        |url: &Url| !url.authority().contains('@') && url.query().or(url.fragment()).is_none();
    let url = Url::parse(text.trim_end_matches(super::openid::DISCOVERY_PATH)).ok();
    let url = url.filter(|url| is_confidential(url) && is_plain(url));
    let url = url.ok_or_else(|| {
        ApiError::invalid("url", "must be an address like https://id.example.com.")
    })?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

async fn all(db: &mut Connection) -> Result<Vec<Provider>> {
    sql!("SELECT * FROM sign_in_providers ORDER BY created_at, id").all(db).await
}

fn not_found() -> ApiError {
    ErrorCode::NotFound.because("There is no such sign-in provider. Check the id.")
}
