//! Values that are checked when they are made, and again when they are deserialised.

pub mod digest;
pub mod host_name;
pub mod https_url;
pub mod name;
pub mod path;
pub mod skill_file;
pub mod stamp;

/// Gives a type with `FromStr` and `Display` a string form in serde and in JSON Schema, so that
/// deserialising runs the same check as parsing.
#[macro_export]
macro_rules! string_form {
    ($name:ident) => {
        $crate::string_form!($name, |value| value);
    };
    ($name:ident, |$value:ident| $text:expr) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                serializer.collect_str($text)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    };
}

/// Gives a checked wrapper of a `String` its `as_str`, `Display` and [`string_form!`].
#[macro_export]
macro_rules! checked_string {
    ($name:ident) => {
        impl $name {
            /// The checked text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        $crate::string_form!($name);
    };
}
