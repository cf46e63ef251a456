//! Parsing that settings of every kind share.

use std::ffi::OsStr;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Args, Command};

/// Reads `NAME=VALUE`. Its error never repeats the text, which may be a secret.
#[derive(Clone)]
pub(crate) struct Pair;

impl TypedValueParser for Pair {
    type Value = (String, String);

    fn parse_ref(
        &self,
        _: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let pair = text.to_str().and_then(|text| text.trim().split_once('='));
        pair.map(|(name, value)| (name.into(), value.into())).ok_or_else(|| {
            let flag = arg.and_then(Arg::get_long).unwrap_or_default();
            clap::Error::raw(ErrorKind::InvalidValue, format!("--{flag} takes NAME=VALUE\n"))
        })
    }
}

/// The settings that an empty command line gives in an empty environment.
pub(crate) fn defaults<T: Args>() -> T {
    let command = T::augment_args(Command::new("")).mut_args(|arg| arg.env(None));
    T::from_arg_matches(&command.get_matches_from([""])).expect("every setting has a default")
}

/// Reads an `http` or `https` URL. Its error never repeats the text, which may hold a password.
#[cfg(feature = "server")]
#[derive(Clone)]
pub(crate) struct WebUrl;

#[cfg(feature = "server")]
impl TypedValueParser for WebUrl {
    type Value = url::Url;

    fn parse_ref(
        &self,
        _: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let url = text.to_str().and_then(|text| url::Url::parse(text).ok());
        url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            let flag = arg.and_then(Arg::get_long).unwrap_or_default();
            let message = format!("--{flag} takes a URL that begins with http:// or https://\n");
            clap::Error::raw(ErrorKind::InvalidValue, message)
        })
    }
}
