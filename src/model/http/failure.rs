//! From what went wrong with a request to what the caller should do about it.

use std::sync::atomic::Ordering;

use reqwest::header::HeaderMap;

use super::quirks::{self, Quirk};
use super::{Client, headers};
use crate::error::Diagnostic;
use crate::model::wire::Body;
use crate::model::wire::errors::{ApiError, Kind};
use crate::model::{Api, Failure, Overrides};
use crate::{net, words};

impl Client {
    pub(super) fn silent(&self) -> ApiError {
        ApiError::broken(format!("the server was silent for {:?}", self.silence))
    }

    pub(super) fn unreachable(&self, error: reqwest::Error) -> Failure {
        let cause = format!("cannot reach `{}`: {}", self.endpoint.public_url(), net::cause(error));
        if self.reached.load(Ordering::Relaxed) {
            return Failure::Transient { cause, after: None, maybe_billed: false };
        }
        Failure::Fatal(
            Diagnostic::failed(cause).hint("check that the server is up, and check its URL"),
        )
    }

    pub(super) fn failure(
        &self,
        error: &ApiError,
        headers: &HeaderMap,
        sent: &Body,
        own: &Overrides,
    ) -> Failure {
        let cause = self.cause(error);
        let url = self.endpoint.public_url();
        let fatal = |what: String, hint: &str| {
            Failure::Fatal(Diagnostic::failed(format!("{what} ({cause})")).hint(hint))
        };
        let after = headers::retry_after(headers);
        match (error.kind(), headers::should_retry(headers)) {
            (Kind::NoQuota, _) => fatal(
                "the account's quota is used up".into(),
                "add credit or raise the limit, then run the same command again",
            ),
            (Kind::RateLimit, None | Some(true)) => Failure::RateLimited { after },
            (Kind::Transient, None) | (_, Some(true)) => {
                // A gateway that gives up may leave the model behind it running.
                let maybe_billed = error.in_stream || matches!(error.status, Some(504 | 524));
                Failure::Transient { cause, after, maybe_billed }
            }
            (Kind::BadKey, _) => {
                fatal(format!("`{url}` refused access"), &self.endpoint.key_hint())
            }
            (Kind::UnknownModel, _) => fatal(
                format!("`{url}` has no model `{}`", self.settings.model),
                "check the name against the provider's list of models",
            ),
            (Kind::WrongUrl, _) => fatal(
                format!("`{}` is not served", net::public(&self.url)),
                "check that model's URL, `api` and name",
            ),
            (_, _) if error.in_stream => Failure::Rejected { cause, maybe_billed: true },
            (Kind::BadPrompt, _) => Failure::Prompt(cause),
            (Kind::BadRequest, _)
                if !quirks::blames_request(error, sent, own)
                    && self.adjust(error, sent, &cause) =>
            {
                Failure::Adjusted
            }
            _ => Failure::Rejected { cause, maybe_billed: false },
        }
    }

    pub(super) fn cause(&self, error: &ApiError) -> String {
        let words = words::excerpt(&self.endpoint.redact(&error.message), 300);
        match error.status {
            Some(status) if words.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("HTTP {status}: {words}"),
            None => words,
        }
    }

    fn adjust(&self, error: &ApiError, sent: &Body, cause: &str) -> bool {
        let learnt = self.quirks.learn(error, sent, self.endpoint.api() == Some(Api::Chat));
        if let Some((Quirk::Drop(name), true)) = learnt {
            tracing::warn!(
                "`{}` rejects `{name}`, so it is left out ({cause})",
                self.settings.model
            );
        }
        learnt.is_some()
    }
}
