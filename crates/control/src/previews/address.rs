//! A preview's host name: its port and its thread, below the previews' domain. It is no secret, and
//! stays the same, so that the browser keeps what the page has stored.

use ongoing_types::{Id, ThreadId};
use url::Position;

use crate::Control;

/// Of the unique part of a thread's id.
const THREAD_CHARS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub thread: ThreadId,
    pub port: u16,
}

impl Address {
    /// From a `Host` header. Its port does not count, since a proxy may have changed that.
    pub fn of_host(control: &Control, host: &str) -> Option<Self> {
        let (label, domain) = host.split(':').next()?.split_once('.')?;
        let (port, thread) = label.split_once('-')?;
        let fits = domain.eq_ignore_ascii_case(control.options.preview_url.host_str()?)
            && thread.len() == THREAD_CHARS
            && thread.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let port = port.parse().ok().filter(|_| fits)?;
        Some(Self { thread: ThreadId::with_suffix(&thread.to_ascii_lowercase()), port })
    }

    pub fn origin(&self, control: &Control) -> String {
        let thread = self.thread.as_str().rsplit('_').next().unwrap_or_default();
        origin_of(control, &format!("{}-{thread}", self.port))
    }

    /// The page of the interface that shows it.
    pub fn tab_url(&self, control: &Control) -> String {
        format!("{}/threads/{}/preview?port={}", control.options.origin, self.thread, self.port)
    }
}

/// Every preview, as a Content Security Policy says it.
pub fn sources(control: &Control) -> String {
    origin_of(control, "*")
}

fn origin_of(control: &Control, label: &str) -> String {
    let url = &control.options.preview_url;
    format!("{}://{label}.{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort])
}
