//! Asking a server which models it has, which is free, and shows that its URL and key are right.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::Client;
use super::endpoint::{Endpoint, Family};
use crate::error::Diagnostic;
use crate::limits;
use crate::model::wire::Body;
use crate::model::wire::errors::Kind;
use crate::model::{Failure, Settings};

const PATIENCE: Duration = Duration::from_secs(10);

/// Empty if the server answers without a list.
pub async fn list_models(
    endpoint: &Endpoint,
    settings: &Settings,
) -> Result<Vec<String>, Diagnostic> {
    let (client, url) =
        (Client { silence: PATIENCE, ..Client::new(endpoint, settings)? }, endpoint.public_url());
    let models = match endpoint.family {
        Family::OpenAi(_) => endpoint.url("/models", true),
        Family::Claude => {
            let mut first_page = endpoint.url("/v1/models", true);
            first_page.query_pairs_mut().append_pair("limit", "1000");
            first_page
        }
    };
    let down = |cause: &str| {
        Diagnostic::failed(format!("`{url}` does not answer: {cause}"))
            .hint("check that the server is up, and check its URL")
    };
    let mut response =
        match client.dispatch(client.signed(Method::GET, models, &Body::new()), PATIENCE).await {
            Ok(response) => response,
            Err(Failure::Fatal(reason)) => return Err(reason),
            Err(Failure::Transient { cause, .. }) => return Err(down(&cause)),
            Err(other) => return Err(down(&format!("{other:?}"))),
        };
    if !response.status().is_success() {
        let error = client.error_in(&mut response).await;
        let cause = client.cause(&error);
        return match error.kind() {
            Kind::BadKey => Err(Diagnostic::failed(format!("`{url}` refused access ({cause})"))
                .hint(endpoint.key_hint())),
            Kind::Transient => Err(down(&cause)),
            _ => Ok(Vec::new()),
        };
    }
    let body = client
        .read_to_end(&mut response, Vec::new(), limits::REPLY_BYTES)
        .await
        .map_err(|error| down(&error.message))?;
    let list: Value = serde_json::from_slice(&body).unwrap_or_default();
    Ok(list["data"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| Some(it["id"].as_str()?.into()))
        .collect())
}
