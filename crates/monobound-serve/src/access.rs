//! Who may ask: programs on this machine, or whoever has the token.

use std::net::{IpAddr, SocketAddr};

use constant_time_eq::constant_time_eq;
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HOST, HeaderMap};
use hyper::http::uri::Authority;

use crate::reply::Refusal;
use crate::{Error, limits};

/// Where to listen, and the bearer token that requests must carry.
pub struct Access {
    address: SocketAddr,
    token: Option<String>,
}

impl Access {
    /// Only a loopback address may go without a token.
    ///
    /// # Errors
    /// When another has none, or the token is weak.
    pub fn new(address: SocketAddr, token: Option<String>) -> Result<Self, Error> {
        let is_sound =
            |token: &str| token.len() >= limits::SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic());
        match &token {
            None if !address.ip().is_loopback() => Err(Error::NoToken(address.ip())),
            Some(token) if !is_sound(token) => Err(Error::WeakToken),
            _ => Ok(Self { address, token }),
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let Some(token) = &self.token else {
            // A web page can have its own name resolve to this machine, and then read the answers.
            let is_local = header(HOST).is_none_or(names_this_machine);
            return is_local.then_some(()).ok_or_else(|| {
                Refusal::new(StatusCode::FORBIDDEN, "without a token, the service answers only to localhost")
            });
        };
        match header(AUTHORIZATION).and_then(|value| value.split_once(' ')) {
            Some((scheme, given))
                if scheme.eq_ignore_ascii_case("bearer")
                    && constant_time_eq(given.trim().as_bytes(), token.as_bytes()) =>
            {
                Ok(())
            }
            _ => Err(Refusal::new(StatusCode::UNAUTHORIZED, "send the service's token as Authorization: Bearer TOKEN")),
        }
    }
}

fn names_this_machine(host: &str) -> bool {
    host.parse().is_ok_and(|authority: Authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_go_without_a_sound_token() {
        let access =
            |address: &str, token: Option<&str>| Access::new(address.parse().unwrap(), token.map(str::to_owned));
        for open in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80"] {
            assert!(matches!(access(open, None), Err(Error::NoToken(_))));
            assert!(matches!(access(open, Some("")), Err(Error::WeakToken)));
            assert!(access(open, Some("0123456789abcdef")).is_ok());
        }
        assert!(access("127.0.0.1:80", None).is_ok() && access("[::1]:80", None).is_ok());
    }

    #[test]
    fn a_name_that_only_resembles_this_machine_is_not_it() {
        assert!(["localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]:80"].into_iter().all(names_this_machine));
        assert!(!["localhost.example", "127.0.0.1.example:80", ""].into_iter().any(names_this_machine));
    }
}
