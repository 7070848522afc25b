//! Serde and schema support for settings with forms of their own.

/// Gives serde and schema support to a type with its own `read` and `write`.
macro_rules! setting {
    ([$($generics:tt)*] $type:ty, |$generator:pat_param| $schema:tt) => {
        impl<'de, $($generics)*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let value = <serde_json::Value as serde::Deserialize>::deserialize(from)?;
                Self::read(&value).map_err($crate::settings::Problem::into_serde)
            }
        }
        impl<$($generics)*> serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.write(), to)
            }
        }
        impl<$($generics)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }
            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
    ($type:ty, |$generator:pat_param| $schema:tt) => {
        $crate::settings::setting!([] $type, |$generator| $schema);
    };
}
pub(crate) use setting;

/// Declares the algorithms that a table's `kind` chooses between. The first is the default.
///
/// The enum dereferences to the trait that all of them implement.
macro_rules! kinds {
    ($enum:ident: $trait:ident { $($name:literal => $variant:ident($settings:ty),)+ }) => {
        #[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
        #[serde(tag = "kind")]
        pub(crate) enum $enum {
            $(#[serde(rename = $name)] $variant($settings),)+
        }

        impl std::ops::Deref for $enum {
            type Target = dyn $trait;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(settings) => settings,)+
                }
            }
        }

        // A derived tagged enum would lose the path of a faulty key.
        impl<'de> serde::Deserialize<'de> for $enum {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                use $crate::settings::{Problem, read, unknown};
                let names = [$($name),+];
                let mut table: serde_json::Map<_, _> = serde::Deserialize::deserialize(from)?;
                let kind = table.shift_remove("kind").unwrap_or(names[0].into());
                let rest = serde_json::Value::Object(table);
                match kind.as_str().unwrap_or(&kind.to_string()) {
                    $($name => read(&rest).map(Self::$variant),)+
                    other => Err(Problem::at("kind", unknown("kind", other, names))),
                }
                .map_err(Problem::into_serde)
            }
        }
    };
}
pub(crate) use kinds;
