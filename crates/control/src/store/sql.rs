//! Queries that run on both databases, through `sqlx::Any` and the three types that both share:
//! TEXT, BIGINT and NULL.

use std::borrow::Cow;

use ongoing_types::*;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AnyConnection, Arguments, AssertSqlSafe, Database, Decode, Encode, FromRow, Type,
    any::{AnyArguments, AnyRow},
    error::BoxDynError,
};

use super::line::Patience;
use crate::Result;

/// A statement and the values of its `$1`, `$2`, …
macro_rules! sql {
    ($text:expr $(, $param:expr)* $(,)?) => {
        $crate::store::Sql::new($text)$(.bind(&$param))*
    };
}

pub type Connection = AnyConnection;

/// For a `VALUES` list. Each length is a statement to prepare, so there should be few of them.
pub const ROWS_PER_STATEMENT: usize = 16;

/// Its text is only ever put together from `&'static str`, so no input can become SQL.
#[must_use]
pub struct Sql {
    text: Cow<'static, str>,
    arguments: AnyArguments,
}

pub trait Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin> Row for T {}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self { text: text.into(), arguments: AnyArguments::default() }
    }

    pub fn bind(mut self, param: &impl Param) -> Self {
        self.arguments.add(param.stored()).expect("text and integers always encode");
        self
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.to_mut().push_str(text);
        self
    }

    pub fn prepend(mut self, text: &'static str) -> Self {
        self.text.to_mut().insert_str(0, text);
        self
    }

    /// Appends `text`, and then a parameter.
    pub fn push_with(self, text: &'static str, param: &impl Param) -> Self {
        let mut sql = self.push(text).bind(param);
        *sql.text.to_mut() += &format!("${}", sql.arguments.len());
        sql
    }

    /// Appends a `VALUES` list. `row` is given the text that goes before its first parameter.
    pub fn values<T>(
        self,
        rows: impl IntoIterator<Item = T>,
        mut row: impl FnMut(Self, &'static str, T) -> Self,
    ) -> Self {
        rows.into_iter().enumerate().fold(self, |sql, (index, item)| {
            row(sql, if index == 0 { " VALUES (" } else { ", (" }, item).push(")")
        })
    }

    /// Says how many rows it changed.
    pub async fn run(self, db: &mut Connection) -> Result<u64> {
        let query = sqlx::query_with(AssertSqlSafe(self.text), self.arguments);
        Ok(Patience::with(db).wait(query.execute(db)).await?.rows_affected())
    }

    /// Every row is read, because SQLite finishes a statement's changes only at its last row.
    pub async fn all<T: Row>(self, db: &mut Connection) -> Result<Vec<T>> {
        let query = sqlx::query_as_with(AssertSqlSafe(self.text), self.arguments);
        Ok(Patience::with(db).wait(query.fetch_all(db)).await?)
    }

    pub(super) async fn raw_rows(self, db: &mut Connection) -> sqlx::Result<Vec<AnyRow>> {
        let query = sqlx::query_with(AssertSqlSafe(self.text), self.arguments);
        Patience::with(db).wait(query.fetch_all(db)).await
    }

    pub async fn optional<T: Row>(self, db: &mut Connection) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    pub async fn one<T: Row>(self, db: &mut Connection) -> Result<T> {
        Ok(self.optional(db).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// For a query that selects one integer.
    pub async fn exists(self, db: &mut Connection) -> Result<bool> {
        Ok(self.optional::<(i64,)>(db).await?.is_some())
    }
}

/// A value that can be bound to a parameter.
pub trait Param {
    type Stored: for<'q> Encode<'q, Any> + Type<Any>;

    fn stored(&self) -> Self::Stored;
}

impl Param for str {
    type Stored = String;

    /// PostgreSQL refuses NUL in text. In JSON it is escaped, and so survives.
    fn stored(&self) -> String {
        self.replace('\0', "\u{FFFD}")
    }
}

impl<T: Param + ?Sized> Param for &T {
    type Stored = T::Stored;

    fn stored(&self) -> T::Stored {
        (**self).stored()
    }
}

impl<T: Param> Param for Option<T>
where
    Option<T::Stored>: for<'q> Encode<'q, Any> + Type<Any>,
{
    type Stored = Option<T::Stored>;

    fn stored(&self) -> Self::Stored {
        self.as_ref().map(T::stored)
    }
}

macro_rules! params {
    ($stored:ty, |$value:ident| $convert:expr, for $($name:ty),*) => {$(
        impl $crate::store::Param for $name {
            type Stored = $stored;

            fn stored(&self) -> $stored {
                let $value = self;
                $convert
            }
        }
    )*};
}

params!(i64, |number| *number, for i64);
params!(i64, |number| i64::from(*number), for bool, u32);
params!(i64, |number| i64::try_from(*number).unwrap_or(i64::MAX), for u64, usize);
params!(i64, |time| time.0, for Timestamp);
params!(String, |text| text.as_str().stored(), for String, Agent, PermissionMode, ProviderKind, Role, ThreadState);
params!(
    String, |id| id.to_string(),
    for ApiKeyId, DecisionId, GrantId, InputId, InstallationId, LoginId, OrgId, OutputId, PermissionId, ProjectId, ProviderId, RuleId, ThreadId, TurnId, UserId
);
params!(String, |word| word.to_string(), for AppState, Plan, RunStatus, TriggerType);
params!(String, |id| id.to_string(), for AppId, RunId, TokenId, UploadId, VersionId);
params!(String, |id| id.to_string(), for BudgetId, PriceId);
params!(String, |id| id.to_string(), for InvitationId, SignInProviderId, SubscriptionId);

/// Reads a BIGINT into a `bool` field: `#[sqlx(try_from = "Flag")]`.
#[derive(sqlx::Type)]
#[sqlx(transparent)]
pub struct Flag(i64);

impl From<Flag> for bool {
    fn from(flag: Flag) -> bool {
        flag.0 != 0
    }
}

/// A value stored as JSON in a TEXT column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Json<T>(pub T);

impl<T: Serialize> Param for Json<T> {
    type Stored = String;

    fn stored(&self) -> String {
        serde_json::to_string(&self.0).expect("stored values are plain data")
    }
}

impl<T> Type<Any> for Json<T> {
    fn type_info() -> <Any as Database>::TypeInfo {
        <String as Type<Any>>::type_info()
    }
}

impl<'r, T: DeserializeOwned> Decode<'r, Any> for Json<T> {
    fn decode(value: <Any as Database>::ValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(serde_json::from_str(<&str as Decode<Any>>::decode(value)?)?))
    }
}
