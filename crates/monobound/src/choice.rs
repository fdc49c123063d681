//! Options that are one of a few words, spelled the same in every interface.

/// Defines an enum with `ALL`, `name`, `Display`, `FromStr` and serde, from one list of words. The first is the default.
macro_rules! choice {
    ($(#[$about:meta])* $name:ident, $option:literal { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every choice, the default first.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for this choice.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                Self::ALL.iter().copied().find(|choice| choice.name() == word).ok_or_else(|| {
                    $crate::Error::Option(format!("{} must be one of {}; got {word:?}", $option, [$($word),+].join(", ")))
                })
            }
        }
    };
}

pub(crate) use choice;
