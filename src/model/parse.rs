//! The one place where files that people and agents write become values.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer};

use super::{Code, Error, Name, Result};

/// The most bytes in a policy, contract or report.
pub const MOST_BYTES: usize = 1 << 20;
/// The most criteria, checks or findings in one.
pub const MOST_ITEMS: usize = 1000;

/// Decodes UTF-8, without a byte-order mark and with LF for CRLF. `what` names the file.
pub fn text(bytes: &[u8], what: &str, code: Code) -> Result<String> {
    if bytes.len() > MOST_BYTES {
        return Err(too_large(what));
    }
    let text = str::from_utf8(bytes).map_err(|cause| code.error(format!("{what} is not UTF-8: {cause}")))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn too_large(what: &str) -> Error {
    Code::TooLarge.error(format!("{what} is over the limit of 1 MiB"))
}

pub fn at_most(count: usize, items: &str, what: &str) -> Result<()> {
    if count > MOST_ITEMS {
        return Err(Code::TooLarge.error(format!("{what} has more than the limit of 1,000 {items}")));
    }
    Ok(())
}

pub fn toml<T: DeserializeOwned>(bytes: &[u8], what: &str, code: Code) -> Result<T> {
    let text = text(bytes, what, code)?;
    toml::from_str(&text).map_err(|cause| {
        let start = cause.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|&b| b == b'\n').count() + 1;
        explain(code, &format!("{what}, line {line}"), cause.message())
    })
}

pub fn json<T: DeserializeOwned>(bytes: &[u8], what: &str, code: Code) -> Result<T> {
    serde_json::from_str(&text(bytes, what, code)?).map_err(|cause| explain(code, what, &cause.to_string()))
}

/// Adds the nearest valid word to serde's "unknown field `x`, expected one of `a`, `b`".
fn explain(code: Code, place: &str, cause: &str) -> Error {
    let long_list = cause.len() > 200 && cause.starts_with("unknown field");
    let said = cause.split_once(", expected one of").filter(|_| long_list).map_or(cause, |(start, _)| start);
    let error = code.error(format!("{place}: {}", said.trim_end().replace("unknown field", "unknown key")));
    let mut quoted = cause.split('`').skip(1).step_by(2);
    let typed = quoted.next().filter(|word| cause.starts_with("unknown ") && word.len() < 100);
    let nearest = typed.and_then(|typed| quoted.min_by_key(|known| strsim::damerau_levenshtein(typed, known)));
    error.facts(nearest.map(|word| format!("did you mean `{word}`?")))
}

/// A table that may also be written as the one string that matters in it.
pub struct Short<T>(pub T);

impl<'de, T: Deserialize<'de> + From<String>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + From<String>> de::Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a table")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                Ok(text.to_owned().into())
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<T, M::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }

        from.deserialize_any(Either(PhantomData)).map(Short)
    }
}

impl<T: schemars::JsonSchema> schemars::JsonSchema for Short<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("StringOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]})
    }
}

/// Reads a map whose values are [`Short`], for `#[serde(deserialize_with)]`.
pub fn short_values<'de, D, K, T>(from: D) -> Result<indexmap::IndexMap<K, T>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Eq + std::hash::Hash,
    T: Deserialize<'de> + From<String>,
{
    let map = indexmap::IndexMap::<K, Short<T>>::deserialize(from)?;
    Ok(map.into_iter().map(|(key, value)| (key, value.0)).collect())
}

/// Reads a criterion's id, for `#[serde(deserialize_with)]`. Criteria are numbered, so people write `1` for `"1"`.
pub fn criterion_id<'de, D: Deserializer<'de>, T: From<Name>>(from: D) -> Result<T, D::Error> {
    struct Id;

    impl de::Visitor<'_> for Id {
        type Value = Name;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a name or a whole number")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Name, E> {
            text.parse().map_err(|error: Error| E::custom(error.message))
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<Name, E> {
            self.visit_str(&number.to_string())
        }

        fn visit_i64<E: de::Error>(self, number: i64) -> Result<Name, E> {
            self.visit_str(&number.to_string())
        }
    }

    from.deserialize_any(Id).map(T::from)
}

/// Defines an enum of fixed words. It reads them in any case, and with `_` for `-`.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$each:meta])* $variant:ident $word:literal,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$each])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const WORDS: &[&str] = &[$($word,)*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                match text.trim().to_ascii_lowercase().replace('_', "-").as_str() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(format!("unknown value `{text}`, expected one of `{}`", Self::WORDS.join("`, `"))),
                }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                to.serialize_str(self.word())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }
    };
}
pub use words;
