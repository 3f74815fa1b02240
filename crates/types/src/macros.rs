//! The API's conventions, stated once for every type that follows them.
//!
//! For WASM, answers leave out serde's `tag` and `flatten`: the app's `json` module does their work
//! in far less code. So the browser can read such a type, but must not write it. That module also
//! needs `default` wherever there is `skip_serializing_if`.

/// Declares types that the API answers with: camelCase JSON, and a schema on the server.
macro_rules! answers {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

/// Declares types that the API accepts. A misspelt field is refused rather than ignored.
macro_rules! requests {
    ($($item:item)*) => {
        answers! {$(
            #[serde(deny_unknown_fields)]
            $item
        )*}
    };
}

/// Declares an enum of plain words, spelt the same in JSON, SQL and CSS.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let known = Self::ALL.iter().find(|known| known.as_str() == word);
                known.copied().ok_or_else(|| format!("`{word}` is not a {}", stringify!($name)))
            }
        }

        stored_as_text!($name);
    };
}

/// Lets a type with `as_str` and `FromStr` be bound to, and read from, a TEXT column.
macro_rules! stored_as_text {
    ($name:ident) => {
        #[cfg(feature = "server")]
        const _: () = {
            use sqlx::{Any, Database, Decode, Encode, Type, encode::IsNull, error::BoxDynError};

            impl Type<Any> for $name {
                fn type_info() -> <Any as Database>::TypeInfo {
                    <String as Type<Any>>::type_info()
                }
            }

            impl Encode<'_, Any> for $name {
                fn encode_by_ref(
                    &self,
                    buffer: &mut <Any as Database>::ArgumentBuffer,
                ) -> Result<IsNull, BoxDynError> {
                    Encode::<Any>::encode(self.as_str().to_owned(), buffer)
                }
            }

            impl<'r> Decode<'r, Any> for $name {
                fn decode(value: <Any as Database>::ValueRef<'r>) -> Result<Self, BoxDynError> {
                    Ok(<String as Decode<Any>>::decode(value)?.parse()?)
                }
            }
        };
    };
}
