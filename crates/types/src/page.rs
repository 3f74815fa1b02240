//! The shape of every list, and of a request or answer with nothing to say.

answers! {
    #[cfg_attr(feature = "server", schemars(rename = "{T}Page"))]
    pub struct Page<T> {
        pub items: Vec<T>,
        /// Pass it as `cursor` for the next page. Null on the last one.
        pub next_cursor: Option<String>,
    }
}

/// A list that is always short enough for one page.
impl<T> FromIterator<T> for Page<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), next_cursor: None }
    }
}

requests! {
    #[derive(Copy, Default)]
    pub struct Empty {}
}

/// For a field of a change that may be absent (keep), null (clear) or set.
pub(crate) fn nullable<'de, T, D>(deserializer: D) -> Result<Option<Option<T>>, D::Error>
where
    T: serde::Deserialize<'de>,
    D: serde::Deserializer<'de>,
{
    serde::Deserialize::deserialize(deserializer).map(Some)
}
