//! A model's own chat template, rendered as `transformers` renders it.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Map, Value, json};

use super::checkpoint::Checkpoint;
use crate::model::wire::object;
use crate::model::{Options, Reasoning};
use crate::pool::{Message, Role};
use crate::prompts;

const NAME: &str = "chat template";

pub struct ChatTemplate {
    environment: Environment<'static>,
    /// The special tokens and switches that templates refer to.
    variables: Map<String, Value>,
}

impl ChatTemplate {
    pub async fn load(checkpoint: &Checkpoint) -> Result<Self> {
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
        Ok(Self { environment, variables })
    }

    pub fn end_token(&self) -> Option<&str> {
        self.variables.get("eos_token")?.as_str()
    }

    /// What the template has no place for is said in the system prompt.
    pub fn render(
        &self,
        messages: &[Message],
        options: &Options,
        reasoning: Option<Reasoning>,
    ) -> Result<String, Error> {
        let turn = |message: &Message| {
            let calls = message.calls().into_iter().map(|call| {
                json!({"type": "function", "function": {"name": call.name, "arguments": call.parsed_arguments().unwrap_or_default()}})
            });
            let calls = Some(calls.collect::<Vec<_>>()).filter(|calls| !calls.is_empty());
            object([
                ("role", json!(message.role)),
                ("content", message.content.as_str().into()),
                ("tool_calls", calls.into()),
            ])
        };
        let mut turns: Vec<_> = messages.iter().map(turn).collect();
        let tools: Vec<_> = options
            .callable()
            .iter()
            .map(|tool| json!({"type": "function", "function": tool}))
            .collect();
        let template = self.environment.get_template(NAME)?;
        let untold = if template.source().contains("tools") { &[][..] } else { &tools };
        if !untold.is_empty() || options.schema.is_some() {
            let system = messages
                .first()
                .filter(|first| first.role == Role::System)
                .map(|first| &first.content);
            let text = prompts::render(
                prompts::PLAIN_MODEL,
                &json!({"system": system, "tools": untold, "schema": options.schema}),
            );
            turns
                .splice(..usize::from(system.is_some()), [turn(&Message::new(Role::System, text))]);
        }
        let mut variables = self.variables.clone();
        variables.extend(object([
            ("messages", turns.into()),
            ("enable_thinking", reasoning.map(|it| it != Reasoning::OFF).into()),
            ("tools", Some(tools).filter(|tools| !tools.is_empty()).into()),
        ]));
        template.render(Serde(&variables))
    }
}
