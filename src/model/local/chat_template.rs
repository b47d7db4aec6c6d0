//! A model's own chat template, rendered as `transformers` renders it.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Map, Value, json};

use super::checkpoint::Checkpoint;
use crate::model::Reasoning;
use crate::pool::Message;

const NAME: &str = "chat template";

pub struct ChatTemplate {
    environment: Environment<'static>,
    /// The special tokens and switches that templates refer to.
    variables: Map<String, Value>,
}

impl ChatTemplate {
    pub async fn load(checkpoint: &Checkpoint, reasoning: Option<Reasoning>) -> Result<Self> {
        let settings: Map<String, Value> = checkpoint.json("tokenizer_config.json").await?;
        let file = checkpoint
            .optional("chat_template.jinja")
            .await?
            .map(fs_err::read_to_string)
            .transpose()?;
        let inline = match settings.get("chat_template") {
            Some(Value::Array(named)) => named
                .iter()
                .find(|entry| entry["name"] == "default")
                .map(|entry| &entry["template"]),
            other => other,
        };
        let source = file.or_else(|| Some(inline?.as_str()?.to_owned()));
        let source = source.ok_or_else(|| checkpoint.unusable("it has no chat template"))?;

        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| -> Result<(), Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_template_owned(NAME, source).map_err(|error| checkpoint.unusable(error))?;

        let tokens = settings.iter().filter(|(name, _)| name.ends_with("_token"));
        let mut variables: Map<_, _> = tokens
            .map(|(name, token)| (name.clone(), token.get("content").unwrap_or(token).clone()))
            .collect();
        variables.insert("add_generation_prompt".into(), true.into());
        variables.extend(
            reasoning
                .map(|reasoning| ("enable_thinking".into(), (reasoning != Reasoning::OFF).into())),
        );
        Ok(Self { environment, variables })
    }

    pub fn end_token(&self) -> Option<&str> {
        self.variables.get("eos_token")?.as_str()
    }

    pub fn render(&self, messages: &[Message]) -> Result<String, Error> {
        let turn = |message: &Message| json!({"role": message.role, "content": message.content});
        let mut variables = self.variables.clone();
        variables.insert("messages".into(), messages.iter().map(turn).collect());
        self.environment.get_template(NAME)?.render(Serde(&variables))
    }
}
