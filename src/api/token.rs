//! Tokens, and the dashboard sessions that they sign.

use std::ffi::OsStr;
use std::str::FromStr;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use ctutils::CtEq;
use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::message::Timestamp;

const SHORTEST_SECRET: usize = 16;
const LONGEST_NAME: usize = 64;

/// What a token may do. Each role includes those before it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum Role {
    Read,
    Start,
    Operate,
}

/// A secret with a name and a role, read from `[NAME:]ROLE:SECRET`. Only a hash of it is kept.
#[derive(Clone)]
pub struct Token {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) hash: SecretHash,
}

/// Compares in constant time.
#[derive(Clone)]
pub(super) struct SecretHash([u8; 32]);

impl SecretHash {
    pub(super) fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

impl PartialEq for SecretHash {
    fn eq(&self, other: &Self) -> bool {
        self.0[..].ct_eq(&other.0[..]).into()
    }
}

/// No error repeats any of the text: with the parts out of order, any of them may be the secret.
impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, role, secret) = match text.trim().split(':').collect::<Vec<_>>()[..] {
            [role, secret] => (role, role, secret),
            [name, role, secret] => (name, role, secret),
            _ => {
                return Err("write it as [NAME:]ROLE:SECRET, with no colon or comma in the secret");
            }
        };
        let role = role.parse().map_err(|_| "the role should be read, start or operate")?;
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
            Err("the name should be 1 to 64 printable characters")
        } else if secret.len() < SHORTEST_SECRET {
            Err("the secret needs at least 16 characters; `openssl rand -hex 16` makes one")
        } else if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            Err("the secret should be ASCII without spaces, to fit in a header")
        } else {
            Ok(Self { name: name.into(), role, hash: SecretHash::of(secret) })
        }
    }
}

impl Token {
    /// A session that any node with this token accepts until `expires`.
    pub(super) fn session(&self, expires: Timestamp) -> String {
        format!("{}.{}", expires.0, hex::encode(self.signature(expires).finalize().into_bytes()))
    }

    pub(super) fn signed(&self, session: &str, now: Timestamp) -> bool {
        let read = |(expires, signature): (&str, &str)| {
            Some((Timestamp(expires.parse().ok()?), hex::decode(signature).ok()?))
        };
        session.split_once('.').and_then(read).is_some_and(|(expires, signature)| {
            expires > now && self.signature(expires).verify_slice(&signature).is_ok()
        })
    }

    fn signature(&self, expires: Timestamp) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(&self.hash.0).expect("HMAC takes a key of any length");
        Mac::chain_update(mac, format!("sagamill session until {}", expires.0))
    }
}

/// clap's own report of a bad value would quote it.
#[derive(Clone)]
pub(super) struct TokenParser;

impl TypedValueParser for TokenParser {
    type Value = Token;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<Token, clap::Error> {
        let refuse = |why| clap::Error::raw(ErrorKind::InvalidValue, format!("--token: {why}\n"));
        text.to_string_lossy().parse().map_err(refuse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_holds_only_for_its_token_and_its_time() {
        let token: Token = "ann:operate:0123456789abcdef".parse().unwrap();
        let other: Token = "ann:operate:0123456789abcdeg".parse().unwrap();
        let session = token.session(Timestamp(2000));
        assert!(token.signed(&session, Timestamp(1999)));
        assert!(!token.signed(&session, Timestamp(2000)));
        assert!(!other.signed(&session, Timestamp(1999)));
        assert!(!token.signed(&session.replacen("2000", "3000", 1), Timestamp(1999)));
        assert!(!token.signed("2000.", Timestamp(1999)));
    }
}
