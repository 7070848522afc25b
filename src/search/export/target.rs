//! What a policy or a limiter can be exported as.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::interop::Format;
use crate::search::changes::Change;
use crate::settings::unknown;

/// What a policy, or a server's limits, can be exported as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// Code around the SDK that the policy names, or around httpx.
    Python,
    /// Code around the SDK that the policy names, or around `fetch`.
    Typescript,
    /// A service config.
    Grpc,
    /// A route and its cluster, or for a server its rate limit filter.
    Envoy,
    /// A virtual service and its destination rule.
    Istio,
    /// Code around `net/http`.
    Go,
    /// Its settings for Spring Boot, with HikariCP's.
    Resilience4j,
    /// The server's limits, and no policy.
    Nginx,
}

impl Target {
    pub(crate) const ALL: [Self; 8] = [
        Self::Python,
        Self::Typescript,
        Self::Grpc,
        Self::Envoy,
        Self::Istio,
        Self::Go,
        Self::Resilience4j,
        Self::Nginx,
    ];

    /// As `--to` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Typescript => "typescript",
            Self::Grpc => "grpc",
            Self::Envoy => "envoy",
            Self::Istio => "istio",
            Self::Go => "go",
            Self::Resilience4j => "resilience4j",
            Self::Nginx => "nginx",
        }
    }

    /// A name for a file that holds the code.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Python => "policy.py",
            Self::Typescript => "policy.ts",
            Self::Grpc => "service-config.json",
            Self::Envoy => "envoy.yaml",
            Self::Istio => "virtual-service.yaml",
            Self::Go => "policy.go",
            Self::Resilience4j => "resilience4j.yaml",
            Self::Nginx => "limits.conf",
        }
    }

    /// What a sentence calls its output.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Python => "Python code",
            Self::Typescript => "TypeScript code",
            Self::Grpc => "gRPC config",
            Self::Envoy => "Envoy config",
            Self::Istio => "Istio config",
            Self::Go => "Go code",
            Self::Resilience4j => "Resilience4j config",
            Self::Nginx => "nginx config",
        }
    }

    /// `None` unless it is a config for a policy.
    pub(in crate::search) fn format(self) -> Option<Format> {
        match self {
            Self::Grpc => Some(Format::Grpc),
            Self::Envoy => Some(Format::Envoy),
            Self::Istio => Some(Format::Istio),
            Self::Resilience4j => Some(Format::Spring),
            Self::Python | Self::Typescript | Self::Go | Self::Nginx => None,
        }
    }

    /// Whether advice that makes this change is of any use to it.
    pub(in crate::search) fn can_express(self, change: &Change) -> bool {
        match self.format() {
            Some(format) => change.suits(format),
            None if change.is_of("pool") => self == Self::Python,
            None => !change.is_of("retry_elsewhere"),
        }
    }

    /// For a target that is asked to take a server's limits.
    pub(in crate::search) fn check_for_a_server(self) -> Result {
        match self {
            Self::Nginx | Self::Envoy => Ok(()),
            _ => Err(Error::new(format!(
                "{} is for a client's policy; a server's limits go to nginx or envoy",
                self.name()
            ))),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL
            .into_iter()
            .find(|target| text.eq_ignore_ascii_case(target.name()));
        found.ok_or_else(|| Error::new(unknown("target", text, Self::ALL.map(Self::name))))
    }
}
